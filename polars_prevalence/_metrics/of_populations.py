"""Metrics of a test in a population: they change with the prevalence.

The formulas are written on the four cells, so that what a table defines stays defined when one of
its classes is empty. The cells are a study's counts, or shares of 1 after `.at`.

In the docstrings, a is the sensitivity, b the specificity, p the prevalence, q the share who test
positive and n the sum of the cells. "Balayla" is arXiv:2112.13289.
"""

from __future__ import annotations

from math import inf
from typing import Literal

import polars as pl

from polars_prevalence._errors import OptionError
from polars_prevalence._graph.checks import COUNT, POSITIVE, PROBABILITY, TARGET
from polars_prevalence._graph.inputs import Input
from polars_prevalence._graph.terms import ONE, Term, choose, constant, either, every, label, where
from polars_prevalence._metrics.declaration import metric
from polars_prevalence._metrics.of_rates import RateMetrics
from polars_prevalence._metrics.state import ROUNDING, Cells, Formulas, Needs, State

_ALL_CELLS = Needs.PREVALENCE | Needs.TRUE_NEGATIVES


def _fowlkes_mallows(test: State, cells: Cells) -> Term:
    """Return √(sensitivity · PPV), with the PPV of these cells."""
    return (test.sensitivity * cells.ppv).sqrt()


def _expected_count(per: Input, cell: Term, test: Formulas) -> Term:
    """Return how many of `per` people fall in one cell."""
    return cell / test._cells.everyone * test._state.read(per, "per", POSITIVE)


class PopulationMetrics(RateMetrics):
    """The metrics that need a prevalence as well as the two rates."""

    @metric(_ALL_CELLS, proportion=("tp fn", "fp tn"), best=None)
    def prevalence(self) -> Term:
        """The share of the population that has the condition.

        ``p = (tp + fn) / n``, or what was given to `at`.
        """
        return self._cells.prevalence

    @metric(_ALL_CELLS, proportion=("tp fp", "fn tn"), best=None)
    def apparent_prevalence(self) -> Term:
        """The share of the population that tests positive.

        ``q = ap + (1-b)(1-p)``.
        """
        cells = self._cells
        return cells.predicted_positive / cells.total

    @metric(Needs.PREVALENCE, proportion=("tp", "fp"), rises_with="lr_positive")
    def ppv(self) -> Term:
        """Positive predictive value: the share of positive results that are right.

        ``tp / (tp + fp) = ap / q`` (Balayla, eq. 1). Also called `precision`.

        Examples
        --------
        >>> pl.select(pp.rates(0.90, 0.95).at(0.01).ppv()).item()
        0.153846...
        """
        return self._cells.ppv

    def precision(self) -> pl.Expr:
        """`ppv`, under the name that machine learning uses."""
        return self.ppv().alias("precision")

    @metric(_ALL_CELLS, proportion=("tn", "fn"), falls_with="lr_negative")
    def npv(self) -> Term:
        """Negative predictive value: the share of negative results that are right.

        ``tn / (tn + fn)`` (Balayla, eq. 19).
        """
        cells = self._cells
        return cells.tn / cells.predicted_negative

    @metric(Needs.PREVALENCE, proportion=("fp", "tp"), falls_with="lr_positive", best="low")
    def fdr(self) -> Term:
        """False discovery rate: the share of positive results that are wrong.

        ``fp / (tp + fp)``.
        """
        cells = self._cells
        return cells.fp / cells.predicted_positive

    @metric(_ALL_CELLS, proportion=("fn", "tn"), rises_with="lr_negative", best="low")
    def false_omission_rate(self) -> Term:
        """The share of negative results that are wrong.

        ``fn / (fn + tn)``.
        """
        cells = self._cells
        return cells.fn / cells.predicted_negative

    @metric(_ALL_CELLS, proportion=("tp tn", "fp fn"))
    def accuracy(self) -> Term:
        """The share of all results that are right.

        ``(tp + tn) / n``.
        """
        cells = self._cells
        return (cells.tp + cells.tn) / cells.total

    @metric(
        Needs.PREVALENCE,
        proportion=("tp", "fp fn"),
        of_proportion=lambda jaccard: 2 * jaccard / (1 + jaccard),
    )
    def f1(self) -> Term:
        """The harmonic mean of precision and recall.

        ``2tp / (2tp + fn + fp)`` (Balayla, eq. 4).
        """
        return self._cells.f_score(ONE)

    @metric(Needs.PREVALENCE)
    def fbeta(self, beta: Input) -> Term:
        """The F-score that weighs recall β times as much as precision.

        ``(1+β²)tp / ((1+β²)tp + β²fn + fp)`` for β above 0 (Balayla, eq. 9).
        """
        return self._cells.f_score(self._state.beta_squared(beta))

    @metric(Needs.PREVALENCE)
    def fowlkes_mallows(self) -> Term:
        """The geometric mean of precision and recall.

        ``√(a · ppv)`` (Balayla, eq. 11).
        """
        return _fowlkes_mallows(self._state, self._cells)

    @metric(_ALL_CELLS, (-1, 1))
    def mcc(self) -> Term:
        """Matthews correlation coefficient between the results and the truth.

        ``(tp·tn - fp·fn) / √(product of the four margins)`` (Balayla, eq. 18); null where a margin
        is empty.
        """
        return self._cells.mcc

    @metric(Needs.PREVALENCE, proportion=("tp", "fp fn"))
    def jaccard(self) -> Term:
        """The overlap between those who test positive and those who have the condition.

        ``tp / (tp + fp + fn)``.
        """
        cells = self._cells
        return cells.tp / (cells.predicted_positive + cells.fn)

    @metric(_ALL_CELLS, (-1, 1))
    def markedness(self) -> Term:
        """How far the predictive values are above chance.

        ``ppv + npv - 1``.
        """
        return self._cells.markedness

    @metric(_ALL_CELLS, (-1, 1))
    def kappa(self) -> Term:
        """Cohen's kappa: agreement with the truth beyond what chance gives.

        ``2(tp·tn - fp·fn) / ((tp+fp)(fp+tn) + (tp+fn)(fn+tn))``.
        """
        cells = self._cells
        by_chance = (
            cells.predicted_positive * cells.controls + cells.cases * cells.predicted_negative
        )
        return 2 * cells.determinant / by_chance

    @metric(Needs.PREVALENCE, (0, inf), best=None)
    def truth_to_label_ratio(self) -> Term:
        """True cases for each positive result. Precision is recall times this.

        ``p / q``.
        """
        cells = self._cells
        return cells.cases / cells.predicted_positive

    @metric(Needs.PREVALENCE, (1, inf), best=None)
    def headroom(
        self, metric: Literal["f1", "fbeta", "fowlkes_mallows"] = "f1", *, beta: Input | None = None
    ) -> Term:
        """A metric at prevalence 1 over that metric here: how much the low prevalence costs.

        For ``f1``, ``fbeta`` (with `beta`) and ``fowlkes_mallows`` (Balayla, eq. 16). At φe it is
        the metric's ratio. It is infinite at prevalence 0, and null for a sensitivity of 0.

        Examples
        --------
        >>> pl.select(pp.rates(0.90, 0.95).at(0.01).headroom("fbeta", beta=2)).item()
        2.010204...
        """
        test = self._state
        cells = self._cells
        if metric not in ("f1", "fbeta", "fowlkes_mallows"):
            raise OptionError(f"headroom is of f1, fbeta or fowlkes_mallows, got {metric!r}")
        if (metric == "fbeta") != (beta is not None):
            raise OptionError("headroom takes beta with fbeta only: headroom('fbeta', beta=2)")
        # At a prevalence of 1 there are only cases. These metrics read no other cell.
        all_cases = cells._replace(tp=test.sensitivity, fn=test.fnr, fp=constant(0))
        if metric == "fowlkes_mallows":
            return _fowlkes_mallows(test, all_cases) / _fowlkes_mallows(test, cells)
        beta_squared = ONE if beta is None else test.beta_squared(beta)
        return all_cases.f_score(beta_squared) / cells.f_score(beta_squared)

    @metric(_ALL_CELLS, None)
    def regime(self) -> Term:
        """Where the prevalence lies against the two thresholds.

        An Enum: ``below_phi_e``, ``between`` (ends included) or ``above_phi_n``; null unless the
        test is informative.
        """
        test = self._state
        cells = self._cells
        below = cells.prevalence + ROUNDING < test.phi_e
        above = cells.prevalence - ROUNDING > test.phi_n
        return label(
            below_phi_e=test.informative & below,
            between=test.informative & ~(below | above),
            above_phi_n=test.informative & above,
        )

    @metric(_ALL_CELLS, None)
    def blind_spot(self, floor: Input = 0.8) -> Term:
        """The one of precision, recall and specificity that is poor while the other two look good.

        An Enum of those three names, where exactly one is below `floor`; otherwise null.

        Examples
        --------
        >>> pl.select(pp.rates(0.90, 0.95).at(0.01).blind_spot()).item()
        'precision'
        """
        test = self._state
        bar = test.read(floor, "floor", PROBABILITY) - ROUNDING
        low_precision = self._cells.ppv < bar
        low_recall = test.sensitivity < bar
        low_specificity = test.specificity < bar
        return label(
            precision=low_precision & ~low_recall & ~low_specificity,
            recall=~low_precision & low_recall & ~low_specificity,
            specificity=~low_precision & ~low_recall & low_specificity,
        )

    @metric(_ALL_CELLS, (-inf, 1))
    def net_benefit(self, threshold: Input) -> Term:
        """True positives for each person tested, less false positives at an exchange rate.

        ``ap - (1-b)(1-p) T/(1-T)``, where T, strictly between 0 and 1, is the probability at which
        one would act.
        """
        cells = self._cells
        probability = self._state.read(threshold, "threshold", TARGET)
        exchange_rate = probability / (1 - probability)
        return (cells.tp - cells.fp * exchange_rate) / cells.total

    @metric(_ALL_CELLS, (1, inf), best="low")
    def number_needed_to_screen(self) -> Term:
        """The people to test for each case found.

        ``1 / (ap)``.
        """
        cells = self._cells
        return cells.everyone / cells.tp

    @metric(_ALL_CELLS, best="low")
    def specificity_for_ppv(self, target: Input) -> Term:
        """The specificity that would bring the PPV to a target, at this sensitivity and prevalence.

        ``max(0, 1 - ap(1-T) / (T(1-p)))`` for a target T strictly between 0 and 1.
        """
        test = self._state
        cells = self._cells
        goal = test.read(target, "target", TARGET)
        highest_fpr = test.sensitivity * cells.cases * (1 - goal) / (goal * cells.controls)
        return (1 - highest_fpr).clip(0, 1)

    @metric(_ALL_CELLS, (0, inf), best="low")
    def repeats_for_ppv(self, target: Input) -> Term:
        """The independent positive results in a row that bring the PPV to a target.

        ``⌈ln(T(1-p) / (p(1-T))) / ln LR+⌉``. It is 0 if the prevalence is at the target already;
        otherwise 1 if LR+ is infinite, and null unless the test is informative. Repeats on one
        person are seldom independent: see `serial`.

        Examples
        --------
        >>> pl.select(pp.rates(0.99, 0.99).at(0.01).repeats_for_ppv(0.99)).item()
        2.0
        """
        test = self._state
        cells = self._cells
        goal = test.read(target, "target", TARGET)
        log_odds_to_gain = (goal * cells.controls / (cells.cases * (1 - goal))).log()
        # The allowance keeps an exact whole number from being rounded up to the next one.
        repeats = (log_odds_to_gain / test.lr_positive.log() - 1e-9).ceil()
        needed = either(test.lr_positive >= inf, 1, where(test.informative, repeats))
        known = every(rate.is_known() for rate in (test.sensitivity, test.specificity))
        # abs() turns the -0.0 that rounding up can give into 0.
        return where(known, choose(cells.prevalence >= goal, 0, abs(needed)))

    @metric(_ALL_CELLS, (0, inf))
    def expected_tp(self, per: Input = 1000) -> Term:
        """The cases found among `per` people tested.

        ``per · ap``.
        """
        return _expected_count(per, self._cells.tp, self)

    @metric(_ALL_CELLS, (0, inf), best="low")
    def expected_fp(self, per: Input = 1000) -> Term:
        """The false alarms among `per` people tested.

        ``per · (1-b)(1-p)``.
        """
        return _expected_count(per, self._cells.fp, self)

    @metric(_ALL_CELLS, (0, inf), best="low")
    def expected_fn(self, per: Input = 1000) -> Term:
        """The cases missed among `per` people tested.

        ``per · (1-a)p``.
        """
        return _expected_count(per, self._cells.fn, self)

    @metric(_ALL_CELLS, (0, inf))
    def expected_tn(self, per: Input = 1000) -> Term:
        """The people rightly cleared among `per` people tested.

        ``per · b(1-p)``.
        """
        return _expected_count(per, self._cells.tn, self)

    @metric(_ALL_CELLS, (0, inf), best="low")
    def expected_cost(self, fp: Input, fn: Input) -> Term:
        """The cost of errors for each person tested.

        ``fp · (1-b)(1-p) + fn · (1-a)p``, where `fp` is the cost of a false alarm and `fn` that of
        a missed case.

        Examples
        --------
        >>> pl.select(pp.rates(0.90, 0.95).at(0.01).expected_cost(5, 100)).item()
        0.347...
        """
        test = self._state
        cells = self._cells
        alarm_cost = test.read(fp, "the cost fp", COUNT)
        miss_cost = test.read(fn, "the cost fn", COUNT)
        return (alarm_cost * cells.fp + miss_cost * cells.fn) / cells.everyone

    def expected(self, per: Input = 1000) -> list[pl.Expr]:
        """The confusion matrix as people: a list of `expected_tp` and its three companions.

        Examples
        --------
        >>> [round(n) for n in pl.select(pp.rates(0.90, 0.95).at(0.02).expected()).row(0)]
        [18, 49, 2, 931]
        """
        cells = (self.expected_tp, self.expected_fp, self.expected_fn, self.expected_tn)
        return [cell(per) for cell in cells]


class CountMetrics(PopulationMetrics):
    """The metrics that need the size of a study, and so its own counts."""

    @metric(_ALL_CELLS | Needs.COUNTS, (0, inf), square_of="mcc", best=None)
    def chi_square(self) -> Term:
        """Pearson's chi-square for the study's table, without continuity correction.

        ``n · mcc²`` (Balayla, eq. 17).
        """
        cells = self._cells
        return cells.total * cells.mcc * cells.mcc
