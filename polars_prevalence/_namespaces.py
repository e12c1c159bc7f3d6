"""The `prevalence` namespace of frames: each method hands its frame to a `pp.` function."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from types import MethodType
from typing import Any

import polars as pl

FUNCTIONS = {
    "best_threshold": "_classifiers.best_threshold",
    "calibration": "_classifiers.calibration",
    "estimate_prevalence": "_classifiers.estimate_prevalence",
    "evaluate": "_classifiers.evaluate",
    "match_events": "_classifiers.match_events",
    "one_vs_rest": "_classifiers.one_vs_rest",
    "pool": "_studies.pool",
    "summary_of_findings": "_studies.summary_of_findings",
    "score": "_catalogues.score",
    "sweep": "_classifiers.sweep",
    "shrink": "_catalogues.shrink",
    "best_algorithms": "_catalogues.best_algorithms",
    "undominated": "_catalogues.undominated",
}
"""Where each frame function is. They are loaded on first use, to keep the import quick."""


@pl.api.register_dataframe_namespace("prevalence")
@pl.api.register_lazyframe_namespace("prevalence")
class FrameNamespace:
    """``frame.prevalence.score(...)`` is ``pp.score(frame, ...)``, and likewise for the others.

    Examples
    --------
    >>> tests = pl.LazyFrame({"sensitivity": [0.90], "specificity": [0.95]})
    >>> tests.prevalence.score("ppv", prevalence=0.01).collect()["ppv"].item()
    0.153846...
    """

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._frame = frame

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in FUNCTIONS:
            raise AttributeError(f"frame.prevalence has no {name!r}: use {', '.join(FUNCTIONS)}")
        function = getattr(import_module(f"polars_prevalence.{FUNCTIONS[name]}"), name)
        return MethodType(function, self._frame)

    def __dir__(self) -> list[str]:
        return list(FUNCTIONS)
