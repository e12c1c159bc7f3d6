"""Register the `prevalence` namespace of expressions and of frames, without loading any formula."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any, Protocol, cast

import polars as pl

if TYPE_CHECKING:
    from polars_prevalence._expressions.namespace import PrevalenceNamespace

    class Expr(pl.Expr):
        """An expression on which a type checker sees the namespace."""

        @property
        def prevalence(self) -> PrevalenceNamespace:
            """Metrics of a test or classifier, starting from this column."""


class Col(Protocol):
    """The type of `pp.col`."""

    def __call__(self, name: Any, *more_names: Any) -> Expr:
        """`pl.col`, typed so that editors and type checkers see ``.prevalence``."""
        ...

    def __getattr__(self, name: str) -> Expr: ...


col = cast(Col, pl.col)
"""`pl.col`, typed so that editors and type checkers see ``.prevalence``."""


@pl.api.register_expr_namespace("prevalence")
class _LoadsNamespace:
    """Stands for `PrevalenceNamespace`, which it loads on first use."""

    def __new__(cls, receiver: pl.Expr) -> Any:
        from polars_prevalence._expressions.namespace import PrevalenceNamespace

        return PrevalenceNamespace(receiver)


FRAME_FUNCTIONS = (
    "best_algorithms",
    "best_threshold",
    "calibration",
    "estimate_prevalence",
    "evaluate",
    "from_columns",
    "match_events",
    "one_vs_rest",
    "pool",
    "score",
    "shrink",
    "summary_of_findings",
    "sweep",
    "tally",
    "undominated",
)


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
        if name not in FRAME_FUNCTIONS:
            known = ", ".join(FRAME_FUNCTIONS)
            raise AttributeError(f"frame.prevalence has no {name!r}: use {known}")
        return MethodType(getattr(sys.modules["polars_prevalence"], name), self._frame)

    def __dir__(self) -> list[str]:
        return list(FRAME_FUNCTIONS)
