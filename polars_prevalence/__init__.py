"""What a test or classifier is worth at the prevalence where it will be used.

Importing this package registers the ``prevalence`` namespace of expressions and of frames.
"""

import typing as _typing
from importlib import import_module as _import_module

from polars_prevalence import _frame_namespace
from polars_prevalence._errors import (
    InvalidValueError,
    MissingExtraError,
    OptionError,
    PrevalenceError,
    PrevalenceWarning,
    UnavailableError,
)
from polars_prevalence._expressions import namespace as _namespace  # noqa: F401
from polars_prevalence._version import __version__

# Loaded on first use, to keep the import quick.
_LAZY = {
    **_frame_namespace.FUNCTIONS,
    "plot": "plot",
    "report": "_report.report",
    "sample_size": "_studies.sample_size",
    "Config": "_graph.backends",
    "MetricName": "_metrics.registry",
    "rates": "_expressions.rates",
    "Rates": "_expressions.rates",
    "Population": "_expressions.rates",
    "counts": "_expressions.counts",
    "Counts": "_expressions.counts",
    "shift_prior": "_expressions.shift_prior",
    "labels": "_expressions.labels",
    "ranking": "_expressions.ranking",
    "Ranking": "_expressions.ranking",
    "RankingAtPrevalence": "_expressions.ranking",
    "serial": "_expressions.combinations",
    "parallel": "_expressions.combinations",
    "compare": "_expressions.compare",
    "Comparison": "_expressions.compare",
    "pooled": "_expressions.pooled",
    "audit": "_expressions.audit",
    "algorithm": "_expressions.algorithm",
    "Algorithm": "_expressions.algorithm",
    "AlgorithmAtPrevalence": "_expressions.algorithm",
    "scorer": "_classifiers.scorer",
    "scan": "_files.read.scan",
    "score_files": "_jobs.score_files",
    "Summary": "_jobs.summary",
}

if _typing.TYPE_CHECKING:
    from polars_prevalence import plot as plot
    from polars_prevalence._catalogues.best_algorithms import best_algorithms
    from polars_prevalence._catalogues.score import score
    from polars_prevalence._catalogues.shrink import shrink
    from polars_prevalence._catalogues.undominated import undominated
    from polars_prevalence._classifiers.best_threshold import best_threshold
    from polars_prevalence._classifiers.calibration import calibration
    from polars_prevalence._classifiers.estimate_prevalence import estimate_prevalence
    from polars_prevalence._classifiers.evaluate import evaluate
    from polars_prevalence._classifiers.match_events import match_events
    from polars_prevalence._classifiers.one_vs_rest import one_vs_rest
    from polars_prevalence._classifiers.scorer import scorer
    from polars_prevalence._classifiers.sweep import sweep
    from polars_prevalence._expressions.algorithm import Algorithm, AlgorithmAtPrevalence, algorithm
    from polars_prevalence._expressions.audit import audit
    from polars_prevalence._expressions.combinations import parallel, serial
    from polars_prevalence._expressions.compare import Comparison, compare
    from polars_prevalence._expressions.counts import Counts, counts
    from polars_prevalence._expressions.labels import labels
    from polars_prevalence._expressions.pooled import pooled
    from polars_prevalence._expressions.ranking import Ranking, RankingAtPrevalence, ranking
    from polars_prevalence._expressions.rates import Population, Rates, rates
    from polars_prevalence._expressions.shift_prior import shift_prior
    from polars_prevalence._files.read.scan import scan
    from polars_prevalence._graph.backends import Config
    from polars_prevalence._jobs.score_files import score_files
    from polars_prevalence._jobs.summary import Summary
    from polars_prevalence._metrics.registry import MetricName
    from polars_prevalence._report.report import report
    from polars_prevalence._studies.pool import pool
    from polars_prevalence._studies.sample_size import sample_size
    from polars_prevalence._studies.summary_of_findings import summary_of_findings
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _import_module(f"{__name__}.{_LAZY[name]}")
        return globals().setdefault(name, module if name == "plot" else getattr(module, name))

    def __dir__() -> list[str]:
        return __all__  # without plot, which needs its extra even to be looked at


__all__ = [
    "Algorithm",
    "AlgorithmAtPrevalence",
    "Comparison",
    "Config",
    "Counts",
    "InvalidValueError",
    "MetricName",
    "MissingExtraError",
    "OptionError",
    "Population",
    "PrevalenceError",
    "PrevalenceWarning",
    "Ranking",
    "RankingAtPrevalence",
    "Rates",
    "Summary",
    "UnavailableError",
    "__version__",
    "algorithm",
    "audit",
    "best_algorithms",
    "best_threshold",
    "calibration",
    "compare",
    "counts",
    "estimate_prevalence",
    "evaluate",
    "labels",
    "match_events",
    "one_vs_rest",
    "parallel",
    "pool",
    "pooled",
    "ranking",
    "rates",
    "report",
    "sample_size",
    "scan",
    "score",
    "score_files",
    "scorer",
    "serial",
    "shift_prior",
    "shrink",
    "summary_of_findings",
    "sweep",
    "undominated",
]
