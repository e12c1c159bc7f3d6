"""`compare`: two tests or two rankings, head to head."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError
from polars_prevalence._expressions.class_lists import (
    classes,
    fields_of,
    items,
    members,
    packed,
    summarise,
)
from polars_prevalence._expressions.counts import Counts
from polars_prevalence._expressions.label_rule import Labels
from polars_prevalence._expressions.ranking import Ranking
from polars_prevalence._expressions.rates import Population, Rates
from polars_prevalence._expressions.rows import PredictedRows, Rows
from polars_prevalence._graph import native
from polars_prevalence._graph.backends import to_struct
from polars_prevalence._graph.inputs import Input, read_confidence
from polars_prevalence._graph.terms import ONE, Term, defined, either, opaque, total, where
from polars_prevalence._limits import contrasts
from polars_prevalence._limits.contrasts import Contrast, Pairing, Pairs
from polars_prevalence._limits.intervals import warn_of_published_level
from polars_prevalence._limits.methods import MetricOfTest
from polars_prevalence._limits.mover import bounded_interval
from polars_prevalence._limits.p_values import normal_p_value
from polars_prevalence._limits.proportions import lower_limit_of_all_successes, normal_quantile
from polars_prevalence._metrics.parsing import parse_metric
from polars_prevalence._metrics.registry import MetricName
from polars_prevalence._metrics.state import ROUNDING


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Two tests, or two rankings. Make one with `pp.compare`."""

    _pair: tuple[Rates, Rates] | tuple[Ranking, Ranking]
    _pairing: Pairing | None = None

    def _tests(self, what: str) -> tuple[Rates, Rates]:
        first, second = self._pair
        if isinstance(first, Ranking) or isinstance(second, Ranking):
            raise PrevalenceError(
                f"rankings have no {what}: compare their roc_auc, or .cut() each at a threshold"
            )
        return first, second

    def at(self, prevalence: Input, *, limits: tuple[Input, Input] | None = None) -> Comparison:
        """Both tests in a population with this prevalence, as in `Rates.at`."""
        first, second = self._tests("prevalence")
        moved = first.at(prevalence, limits=limits)
        assert moved._state.prevalence_source is not None
        return replace(
            self,
            _pair=(
                moved,
                Population(second._state.with_prevalence_source(moved._state.prevalence_source)),
            ),
        )

    def difference(
        self, metric: MetricName | str, *, confidence: float = 0.95, **parameters: Input
    ) -> pl.Expr:
        """The first's metric less the second's: a struct named ``<metric>_difference``.

        It has `estimate`, `lower`, `upper` and `p_value`. The p-value is McNemar's exact one for a
        paired rate, DeLong's for ``roc_auc``, and otherwise null.

        Examples
        --------
        >>> new, old = pp.counts(tp=90, fn=10, fp=2, tn=98), pp.counts(tp=85, fn=15, fp=9, tn=91)
        >>> pl.select(pp.compare(new, old).difference("specificity")).item()
        {'estimate': 0.06..., 'lower': 0.00..., 'upper': 0.14..., 'p_value': None}
        """
        call, confidence, (first, second) = (
            parse_metric(metric),
            read_confidence(confidence),
            self._pair,
        )
        name = f"{call.name}_difference"
        if call.name == "roc_auc" and isinstance(first, Ranking) and isinstance(second, Ranking):
            call.bind([], **parameters)
            return native.to_struct(_auc_difference(first, second, confidence)._asdict(), name)
        tests, (entry, parameters) = self._tests(call.name), call.resolve(**parameters)
        x, y = (MetricOfTest(entry, test._state, parameters) for test in tests)
        warn_of_published_level([*x.test.evidence, *y.test.evidence], confidence)
        return to_struct(contrasts.difference(x, y, self._pairing, confidence)._asdict(), name)

    def ratio(
        self, metric: Literal["lr_positive", "lr_negative"], *, confidence: float = 0.95
    ) -> pl.Expr:
        """The first's likelihood ratio over the second's: a struct named ``<metric>_ratio``.

        It has the fields of `difference`. It is also the ratio of the odds of the condition after
        the two results, at any prevalence.
        """
        if metric not in ("lr_positive", "lr_negative"):
            raise OptionError(f"ratio is of lr_positive or lr_negative, got {metric!r}")
        first, second = (test._state for test in self._tests(metric))
        found = contrasts.ratio(metric, first, second, self._pairing, read_confidence(confidence))
        return to_struct(found._asdict(), f"{metric}_ratio")


def compare(first: Rates | Ranking, second: Rates | Ranking) -> Comparison:
    """Two tests, two `labels` or two `ranking`s, head to head.

    They are paired when both count the same rows against the same truth, and a row that is missing
    for either is then left out of both. Otherwise they are taken as separate studies. Pairing finds
    real differences that overlapping intervals hide.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1] * 12, "new": [1] * 11 + [0], "old": [1] * 4 + [0] * 8})
    >>> both = pp.compare(pp.labels("y", "new"), pp.labels("y", "old"))
    >>> rows.select(both.difference("sensitivity")).item()
    {'estimate': 0.583..., 'lower': 0.1..., 'upper': 0.7..., 'p_value': 0.0156...}
    """
    if isinstance(first, Ranking) and isinstance(second, Ranking):
        _are_paired(first._rows, second._rows)
        return Comparison((first, second))
    if not (isinstance(first, Rates) and isinstance(second, Rates)):
        raise ArgumentTypeError(
            "compare takes two tests (pp.counts, pp.rates or pp.labels) or two rankings, got "
            f"{type(first).__name__} and {type(second).__name__}"
        )
    calls = [
        test._counted_from[0]
        for test in (first, second)
        if test._state.counts and test._counted_from
    ]
    if len(calls) < 2 or not _are_paired(calls[0].rows, calls[1].rows):
        return Comparison((first, second))
    x, y = calls
    one, other = (
        PredictedRows(
            x.rows, Labels(*(pl.when(b.is_not_null()).then(a) for a, b in zip(*pair, strict=True)))
        ).test()
        for pair in ((x.predicted, y.predicted), (y.predicted, x.predicted))
    )
    other = replace(
        other, prevalence_source=one.prevalence_source
    )  # the same rows have one prevalence
    one, other = (
        new
        if isinstance(old, Counts) or old._state.prevalence_source is None
        else new.with_prevalence_source(old._state.prevalence_source)
        for new, old in ((one, first), (other, second))
    )
    cases, controls = (_pairs(x, y, truth) for truth in (True, False))
    return Comparison(
        (Population(one), Population(other)), Pairing(cases, controls, not x.rows.sampled)
    )


def _are_paired(first: Rows, second: Rows) -> bool:
    if first.truth_identity == second.truth_identity and first.weighed != second.weighed:
        raise PrevalenceError(
            "the two count the same rows with different weights: give both the same"
        )
    return first.truth_identity == second.truth_identity


def _pairs(first: PredictedRows, second: PredictedRows, truth: bool) -> Pairs:
    """Under sampling weights, the cells are scaled to Kish's effective size."""

    def cells(squares: bool) -> list[Term]:
        tally = functools.partial(first.rows.count, squared_weights=squares)
        patterns = itertools.product([truth], *[(truth, not truth)] * 2)
        return [
            opaque(tally(p, first.predicted, second.predicted).cast(pl.Float64)) for p in patterns
        ]

    scale = total(cells(False)) / total(cells(True)) if first.rows.sampled else ONE
    return Pairs(*(cell * scale for cell in cells(False)))


def _auc_difference(first: Ranking, second: Ranking, confidence: float) -> Contrast:
    z = normal_quantile(confidence)
    if _are_paired(first._rows, second._rows):
        estimate, variance, k = _paired_aucs(first, second)
        half = either(
            variance.sqrt() < ROUNDING,
            1 - lower_limit_of_all_successes(k, confidence),
            variance.sqrt() * z,
        )
        limits = estimate - half, estimate + half
    else:
        (x, one), (y, other) = (ranked._auc_interval(confidence) for ranked in (first, second))
        estimate, variance = x.estimate - y.estimate, one + other
        reach = (
            ((a - x.estimate).squared() + (b - y.estimate).squared()).sqrt()
            for a, b in ((x.lower, y.upper), (x.upper, y.lower))
        )
        limits = estimate - next(reach), estimate + next(reach)
    error = where(variance.sqrt() >= ROUNDING, variance.sqrt())
    interval = bounded_interval(defined(estimate), limits, (-1, 1), variance.is_known())
    return Contrast.of(interval, normal_p_value(estimate / error))


def _paired_aucs(first: Ranking, second: Ranking) -> list[Term]:
    """The difference, DeLong's variance of it, and the size of the smaller class."""
    rows = first._rows
    lists, by_first, order, by_second, gaps = (dict[str, pl.Expr]() for _ in range(5))
    ones, others = classes(rows), classes(rows, "2")
    for (one, values), other in zip(
        members(rows, first._score, second._score), others, strict=True
    ):
        names = [one.name, other.name, f"{one.name}_weight"][: len(values)]
        lists |= {name: column.implode() for name, column in zip(names, values, strict=True)}
        lists[f"{one.name}_order"] = values[0].arg_sort().implode()
        by_first |= {
            name: items(name).gather(items(f"{one.name}_order")).implode() for name in names
        }
        order[f"{other.name}_order"] = other.scores.arg_sort().implode()
        for name, source in zip((other.name, f"{other.name}_weight"), names[1:], strict=False):
            by_second[name] = items(source).gather(items(f"{other.name}_order")).implode()
    for n in (0, 1):  # each row's placement under the second, less that under the first
        aligned = ones[n].placements(ones[1 - n]).gather(items(f"{others[n].name}_order"))
        gaps[f"gap{n}"] = (others[n].placements(others[1 - n]) - aligned).implode()
    positive, negative = others
    summary = packed(
        positive.sum(items("gap0")) / positive.size,
        positive.variance_of_mean(items("gap0")) + negative.variance_of_mean(items("gap1")),
        pl.min_horizontal(side.effective_size for side in others),
    )
    return fields_of(summarise(lists, by_first, order, by_second, gaps, summary=summary), 3)
