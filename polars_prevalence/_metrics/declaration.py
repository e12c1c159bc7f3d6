"""The `metric` decorator that declares a metric, and the error for one that a test lacks."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, ParamSpec, TypeAlias, cast

import polars as pl

from polars_prevalence._errors import UnavailableError
from polars_prevalence._graph.backends import to_expr
from polars_prevalence._graph.terms import Term, defined
from polars_prevalence._metrics.state import Formulas, Needs, State, needs_true_negatives

SYNONYMS = {"precision": "ppv", "recall": "sensitivity", "ppa": "sensitivity", "npa": "specificity"}

# Other libraries' names. They are not accepted, but the error gives ours.
_NAMES_ELSEWHERE = {
    "prevalence_threshold": "phi_e",
    "positive_prevalence_threshold": "phi_e",
    "negative_prevalence_threshold": "phi_n",
    "tpr": "sensitivity",
    "sens": "sensitivity",
    "tnr": "specificity",
    "spec": "specificity",
    "positive_predictive_value": "ppv",
    "negative_predictive_value": "npv",
    "matthews_corrcoef": "mcc",
    "f_meas": "f1",
    "f1_score": "f1",
    "j_index": "youden",
    "informedness": "youden",
    "cohen_kappa": "kappa",
    "fm": "fowlkes_mallows",
}

RatioName: TypeAlias = Literal["lr_positive", "lr_negative", "dor"]
Best: TypeAlias = Literal["high", "low"] | None


class Shape(NamedTuple):
    """How a caller's own metric rises and falls."""

    best: Best
    """Where it goes as the two rates rise, if it goes one way only."""
    turns_with: frozenset[str]
    """Those of the sensitivity, specificity and prevalence with which it rises and then falls."""
    divisors: tuple[Callable[..., Term], ...]
    """The formulas by which it divides, and which can pass through 0."""

    @property
    def turns_with_a_rate(self) -> bool:
        """Whether it rises and then falls with the sensitivity or the specificity."""
        return bool(self.turns_with - {"prevalence"})


class Metric(NamedTuple):
    """A formula, and the facts about it that intervals and the docs need: see `metric`."""

    name: str
    method: Callable[..., Term]
    needs: Needs
    range: tuple[float, float] | None
    proportion: tuple[str, str] | None = None
    of_proportion: Callable[[Term], Term] | None = None
    rises_with: RatioName | None = None
    falls_with: RatioName | None = None
    multiplies_rates: bool = False
    square_of: str | None = None
    survey_parameter: str | None = None
    best: Best = None
    shape: Shape | None = None  # only a caller's own metric has one

    def is_one_of(self, *names: str) -> bool:
        """Whether it is one of these built-in metrics. A caller's own may have such a name too."""
        return self.shape is None and self.name in names

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """The formula's parameters after `self`, such as the β of an F-score."""
        return [] if self.shape else list(_signature(self.method).parameters.values())[1:]

    @property
    def required(self) -> list[str]:
        """The names of the parameters that have no default."""
        return [each.name for each in self.parameters if each.default is each.empty]

    @property
    def summary(self) -> str:
        """The first line of the formula's docstring."""
        return (self.method.__doc__ or "").partition("\n")[0]

    def formula(self, state: State, *arguments: Any, **keywords: Any) -> Term:
        """Return the metric of a test. It raises if the test lacks what the metric needs."""
        if self.needs in state.has:
            return self.method(Formulas(state), *arguments, **keywords)
        if self.needs in state.has | Needs.TRUE_NEGATIVES:
            raise needs_true_negatives(self.name)
        raise unavailable(self.name, self)

    def term(self, state: State, *arguments: Any, **keywords: Any) -> Term:
        """Return the metric as users get it: `formula`, with null in place of NaN."""
        term = self.formula(state, *arguments, **keywords)
        return term if self.range is None else defined(term)


DECLARED: dict[str, Metric] = {}
"""The metrics that have been declared so far, by name. `registry.METRICS` has them all."""

_signature = functools.cache(inspect.signature)
_P = ParamSpec("_P")


def metric(
    needs: Needs,
    range: tuple[float, float] | None = (0.0, 1.0),
    *,
    proportion: tuple[str, str] | None = None,
    of_proportion: Callable[[Term], Term] | None = None,
    rises_with: RatioName | None = None,
    falls_with: RatioName | None = None,
    multiplies_rates: bool = False,
    square_of: str | None = None,
    survey_parameter: str | None = None,
    best: Best = "high",
) -> Callable[[Callable[_P, Term]], Callable[_P, pl.Expr]]:
    """Register a formula on terms, and make it a method that returns a Polars expression.

    The keywords are all that the interval methods know of a metric. None of them reads its name.

    Parameters
    ----------
    needs
        What a test must have for the metric to make sense. The PPV needs a prevalence, for example.
    range
        The least and greatest value, or None for a metric that is not a number.
    proportion
        Give this if the metric is a share of the counts, so that binomial intervals suit it. It
        names the cells that are successes and those that are failures. Accuracy is
        ``(tp + tn) / (tp + tn + fp + fn)``, so it has ``("tp tn", "fp fn")``.
    of_proportion
        Give this with `proportion` if the metric is not that share, but a rising function of it.
        F1 is ``2j / (1 + j)`` of the share ``j = tp / (tp + fp + fn)``, so the limits of F1 are
        that function of the limits of j.
    rises_with, falls_with
        Give one of these if the metric depends on the two rates only through a likelihood ratio or
        the odds ratio. At a given prevalence the PPV rises with ``"lr_positive"``, so its limits
        follow from the limits of that ratio.
    multiplies_rates
        Set this if the metric multiplies two rates that can both be 0, as ``√(ab)`` does. At that
        point, moving one rate to its limit changes nothing, so the interval must move both at once.
    square_of
        Give this if the metric is a multiple of the square of another. Chi-square is
        ``n · mcc²``, so it has ``"mcc"``. Its lower limit is 0 when the MCC's interval includes 0.
    survey_parameter
        Give this if the metric estimates a prevalence from a survey. It names the parameter that
        holds the survey's share of positive results, as ``"apparent"`` does in `true_prevalence`.
    best
        Whether a better test has a higher or a lower value, or None if neither.
    """

    def register(formula: Callable[_P, Term]) -> Callable[_P, pl.Expr]:
        entry = Metric(
            name=formula.__name__,
            method=formula,
            needs=needs,
            range=range,
            proportion=proportion,
            of_proportion=of_proportion,
            rises_with=rises_with,
            falls_with=falls_with,
            multiplies_rates=multiplies_rates,
            square_of=square_of,
            survey_parameter=survey_parameter,
            best=best,
        )
        DECLARED[entry.name] = entry

        @functools.wraps(formula)
        def method(self: Formulas, *arguments: Any, **keywords: Any) -> pl.Expr:
            (term,) = self._for_each_row(lambda state: (entry.term(state, *arguments, **keywords),))
            return to_expr(term, entry.name)

        # help() and the reference should show the type that users get.
        signature = _signature(formula).replace(return_annotation="pl.Expr")
        method.__signature__ = signature  # type: ignore[attr-defined]
        return cast("Callable[_P, pl.Expr]", method)

    return register


# What users may ask a test for besides its metrics, by what it needs.
_METHODS_OF_COUNTS = ("cells", "evidence", "sum", "true_prevalence_interval")
_METHODS_OF_POPULATIONS = ("expected",)
METHODS_OF_RANKINGS = ("roc_auc", "average_precision", "brier", "log_loss")


def unavailable(name: str, entry: Metric | None = None) -> UnavailableError:
    """Return the error that says why a test has no metric of this name, and what to do."""
    entry = entry or DECLARED.get(SYNONYMS.get(name, name))
    if (entry and Needs.COUNTS in entry.needs) or name in _METHODS_OF_COUNTS:
        return UnavailableError(
            f"{name} needs a study's own counts (tp, fp, fn, tn): call it on pp.counts(), "
            "before any .at(). An audit has none: its estimated table is .expected()"
        )
    if entry or name in _METHODS_OF_POPULATIONS:
        call = f"{name}(test.at(0.01))" if entry and entry.shape else f"test.at(0.01).{name}()"
        return UnavailableError(
            f"{name} depends on the prevalence, so give one: {call}, or score with "
            "`prevalence=0.01`"
        )
    if name in METHODS_OF_RANKINGS:
        return UnavailableError(
            f"{name} needs rows of scores, not counts: use pp.ranking(truth, score).{name}(). "
            "It has .verdict() too. With `score=`, evaluate adds the AUC and the average precision"
        )
    if name in ("testing_cost", "cost_per_case", "inconclusive_rate", "runs"):
        return UnavailableError(
            f"{name} is a figure of an algorithm at a prevalence: use pp.algorithm(...).at(0.01)"
        )
    import difflib

    known = {ours: ours for ours in (*DECLARED, *SYNONYMS)} | _NAMES_ELSEWHERE
    close = difflib.get_close_matches(name.lower(), known, n=1)
    guess = f" Did you mean {known[close[0]]!r}?" if close else ""
    return UnavailableError(
        f"there is no metric {name!r}.{guess} `polars-prevalence metrics` lists them"
    )
