# The public names. `__init__.py` reads this file, and loads each name on first use.

from polars_prevalence import plot as plot
from polars_prevalence._catalogues.algorithm_from import algorithm_from as algorithm_from
from polars_prevalence._catalogues.best_algorithms import best_algorithms as best_algorithms
from polars_prevalence._catalogues.from_columns import from_columns as from_columns
from polars_prevalence._catalogues.score import score as score
from polars_prevalence._catalogues.shrink import shrink as shrink
from polars_prevalence._catalogues.undominated import undominated as undominated
from polars_prevalence._classifiers.best_threshold import best_threshold as best_threshold
from polars_prevalence._classifiers.calibration import calibration as calibration
from polars_prevalence._classifiers.estimate_prevalence import (
    estimate_prevalence as estimate_prevalence,
)
from polars_prevalence._classifiers.evaluate import evaluate as evaluate
from polars_prevalence._classifiers.match_events import match_events as match_events
from polars_prevalence._classifiers.one_vs_rest import one_vs_rest as one_vs_rest
from polars_prevalence._classifiers.scorer import scorer as scorer
from polars_prevalence._classifiers.sweep import sweep as sweep
from polars_prevalence._classifiers.tally import tally as tally
from polars_prevalence._errors import InvalidValueError as InvalidValueError
from polars_prevalence._errors import MissingExtraError as MissingExtraError
from polars_prevalence._errors import OptionError as OptionError
from polars_prevalence._errors import PrevalenceError as PrevalenceError
from polars_prevalence._errors import PrevalenceWarning as PrevalenceWarning
from polars_prevalence._errors import UnavailableError as UnavailableError
from polars_prevalence._expressions.algorithm import Algorithm as Algorithm
from polars_prevalence._expressions.algorithm import AlgorithmAtPrevalence as AlgorithmAtPrevalence
from polars_prevalence._expressions.algorithm import algorithm as algorithm
from polars_prevalence._expressions.audit import audit as audit
from polars_prevalence._expressions.combinations import parallel as parallel
from polars_prevalence._expressions.combinations import serial as serial
from polars_prevalence._expressions.compare import Comparison as Comparison
from polars_prevalence._expressions.compare import compare as compare
from polars_prevalence._expressions.counts import Counts as Counts
from polars_prevalence._expressions.counts import counts as counts
from polars_prevalence._expressions.dependence import dependence as dependence
from polars_prevalence._expressions.labels import labels as labels
from polars_prevalence._expressions.pooled import pooled as pooled
from polars_prevalence._expressions.ranking import Ranking as Ranking
from polars_prevalence._expressions.ranking import RankingAtPrevalence as RankingAtPrevalence
from polars_prevalence._expressions.ranking import ranking as ranking
from polars_prevalence._expressions.rates import Population as Population
from polars_prevalence._expressions.rates import Rates as Rates
from polars_prevalence._expressions.rates import rates as rates
from polars_prevalence._expressions.shift_prior import shift_prior as shift_prior
from polars_prevalence._files.read.scan import scan as scan
from polars_prevalence._graph.backends import Config as Config
from polars_prevalence._jobs.score_files import score_files as score_files
from polars_prevalence._jobs.summary import Summary as Summary
from polars_prevalence._metrics.own_metric import OwnMetric as OwnMetric
from polars_prevalence._metrics.own_metric import Quantities as Quantities
from polars_prevalence._metrics.own_metric import Quantity as Quantity
from polars_prevalence._metrics.own_metric import metric as metric
from polars_prevalence._metrics.registry import MetricName as MetricName
from polars_prevalence._namespaces import col as col
from polars_prevalence._report.report import report as report
from polars_prevalence._studies.pool import pool as pool
from polars_prevalence._studies.sample_size import sample_size as sample_size
from polars_prevalence._studies.summary_of_findings import (
    summary_of_findings as summary_of_findings,
)
from polars_prevalence._version import __version__ as __version__
