"""Metrics of the test alone: they do not change with the prevalence.

In the formulas, a is the sensitivity and b the specificity. "Balayla" is arXiv:2112.13289.
"""

from __future__ import annotations

from math import inf, sqrt

import polars as pl

from polars_prevalence._graph.checks import PROBABILITY, TARGET
from polars_prevalence._graph.inputs import Input
from polars_prevalence._graph.terms import ONE, Term, where
from polars_prevalence._metrics.declaration import metric
from polars_prevalence._metrics.state import Formulas, Needs


class RateMetrics(Formulas):
    """The metrics that need only a test's sensitivity and specificity."""

    @metric(Needs.NOTHING, proportion=("tp", "fn"))
    def sensitivity(self) -> Term:
        """The share of those with the condition who test positive.

        ``a = tp / (tp + fn)``. Also called `recall` and `ppa`.
        """
        return self._state.sensitivity

    def recall(self) -> pl.Expr:
        """`sensitivity`, under the name that machine learning uses."""
        return self.sensitivity().alias("recall")

    def ppa(self) -> pl.Expr:
        """Positive percent agreement: `sensitivity`, against a comparator that may be wrong."""
        return self.sensitivity().alias("ppa")

    @metric(Needs.TRUE_NEGATIVES, proportion=("tn", "fp"))
    def specificity(self) -> Term:
        """The share of those without the condition who test negative.

        ``b = tn / (tn + fp)``. Also called `npa`.
        """
        return self._state.specificity

    def npa(self) -> pl.Expr:
        """Negative percent agreement: `specificity`, against a comparator that may be wrong."""
        return self.specificity().alias("npa")

    @metric(Needs.TRUE_NEGATIVES, proportion=("fp", "tn"), best="low")
    def fpr(self) -> Term:
        """False positive rate: the share of those without the condition who test positive.

        ``1 - b``.
        """
        return self._state.fpr

    @metric(Needs.NOTHING, proportion=("fn", "tp"), best="low")
    def fnr(self) -> Term:
        """False negative rate: the share of those with the condition who test negative.

        ``1 - a``.
        """
        return self._state.fnr

    @metric(Needs.TRUE_NEGATIVES, (0, inf), rises_with="lr_positive")
    def lr_positive(self) -> Term:
        """Positive likelihood ratio: what a positive result multiplies the odds by.

        ``a / (1 - b)``; infinite for a test with no false positives.
        """
        return self._state.lr_positive

    @metric(Needs.TRUE_NEGATIVES, (0, inf), rises_with="lr_negative", best="low")
    def lr_negative(self) -> Term:
        """Negative likelihood ratio: what a negative result multiplies the odds by.

        ``(1 - a) / b``.
        """
        test = self._state
        return test.fnr / test.specificity

    @metric(Needs.TRUE_NEGATIVES, (0, inf), rises_with="dor")
    def dor(self) -> Term:
        """Diagnostic odds ratio: the positive likelihood ratio over the negative one.

        ``ab / ((1 - a)(1 - b))``.
        """
        test = self._state
        return test.sensitivity * test.specificity / (test.fnr * test.fpr)

    @metric(Needs.TRUE_NEGATIVES, (-1, 1))
    def youden(self) -> Term:
        """Youden's J: how far the test is above chance.

        ``a + b - 1``.
        """
        return self._state.youden

    @metric(Needs.TRUE_NEGATIVES)
    def balanced_accuracy(self) -> Term:
        """The accuracy that the test has at a prevalence of one half.

        ``(a + b) / 2``.
        """
        test = self._state
        return (test.sensitivity + test.specificity) * 0.5

    @metric(Needs.TRUE_NEGATIVES, None)
    def informative(self) -> Term:
        """Whether the test is better than chance.

        Boolean: ``a + b > 1``, which is exactly when φn > φe. Rates that sum to 1 within 1e-14,
        such as 0.7 and 0.3, are not informative.
        """
        return self._state.informative

    @metric(Needs.TRUE_NEGATIVES, falls_with="lr_positive", best="low")
    def phi_e(self) -> Term:
        """φe, the prevalence threshold: below it the PPV falls steeply.

        ``√(1-b) / (√a + √(1-b))``, the point of greatest curvature of PPV against prevalence
        (Balayla, eq. 2). It is a landmark, not a pass mark: to judge fitness for use, take
        `prevalence_for_ppv` or `verdict`.

        Examples
        --------
        >>> pl.select(pp.rates(0.90, 0.95).phi_e()).item()
        0.190743...
        """
        return self._state.phi_e

    @metric(Needs.TRUE_NEGATIVES, falls_with="lr_negative")
    def phi_n(self) -> Term:
        """φn, the negative prevalence threshold: above it the NPV falls steeply.

        ``√b / (√b + √(1-a))``, the point of greatest curvature of NPV against prevalence
        (Balayla, eq. 21).
        """
        return self._state.phi_n

    @metric(Needs.TRUE_NEGATIVES, (1, 1.5), multiplies_rates=True, best=None)
    def f1_ratio(self) -> Term:
        """F1 at prevalence 1 over F1 at φe: the most that F1 can gain above the threshold.

        ``1 + √(a(1-b)) / (1 + a)`` (Balayla, eq. 7).
        """
        return self._state.f_score_ratio(ONE)

    @metric(Needs.TRUE_NEGATIVES, (1, inf), multiplies_rates=True, best=None)
    def fbeta_ratio(self, beta: Input) -> Term:
        """Fβ at prevalence 1 over Fβ at φe.

        ``1 + √(a(1-b)) / (β² + a)`` (Balayla, eq. 10). At most 1.2 for β = 2. For β = 0.5 it is at
        most 1.8 if ``a + b ≥ 1``, and at most 2 otherwise.
        """
        test = self._state
        return test.f_score_ratio(test.beta_squared(beta))

    @metric(Needs.TRUE_NEGATIVES, (1, inf), falls_with="lr_positive", best=None)
    def fowlkes_mallows_ratio(self) -> Term:
        """The Fowlkes-Mallows index at prevalence 1 over that at φe.

        ``√(1 + √((1-b) / a))`` (Balayla, eq. 14). At most √2 if ``a + b ≥ 1``; otherwise unbounded.
        """
        test = self._state
        return (1 + test.fpr.sqrt() * (1 / test.sensitivity.sqrt())).sqrt()

    @metric(Needs.TRUE_NEGATIVES, (sqrt(0.5), sqrt(2)), best=None)
    def mcc_ratio(self) -> Term:
        """MCC at φn over MCC at φe.

        With s = √a, t = √(1-b), u = √b and v = √(1-a), it is
        ``(s+t)/(u+v) · √((1-a+ab)(1+uv) / ((1-b+ab)(1+st)))``. That equals Balayla's eq. 23, and
        gives the limit 1 where ``a + b = 1``.
        """
        test = self._state
        s = test.sensitivity.sqrt()
        t = test.fpr.sqrt()
        u = test.specificity.sqrt()
        v = test.fnr.sqrt()
        ab = test.sensitivity * test.specificity
        under_root = (test.fnr + ab) * (1 + u * v) / ((test.fpr + ab) * (1 + s * t))
        return (s + t) / (u + v) * under_root.sqrt()

    @metric(Needs.TRUE_NEGATIVES)
    def peak_mcc(self) -> Term:
        """The highest MCC that the test reaches at any prevalence.

        ``√(ab) - √((1-a)(1-b))``; null unless the test is informative.
        """
        test = self._state
        right = test.sensitivity.sqrt() * test.specificity.sqrt()
        wrong = test.fpr.sqrt() * test.fnr.sqrt()
        # right - wrong would cancel. It is (right² - wrong²) / (right + wrong), and that
        # numerator is Youden's J.
        return where(test.informative, test.youden / (right + wrong))

    @metric(Needs.TRUE_NEGATIVES, best=None)
    def peak_mcc_prevalence(self) -> Term:
        """The prevalence at which MCC is highest.

        ``√(b(1-b)) / (√(b(1-b)) + √(a(1-a)))``; null unless the test is informative, and for a
        perfect test, whose MCC is 1 everywhere.
        """
        test = self._state
        control_deviation = test.specificity.sqrt() * test.fpr.sqrt()
        case_deviation = test.sensitivity.sqrt() * test.fnr.sqrt()
        return where(test.informative, control_deviation / (control_deviation + case_deviation))

    @metric(Needs.TRUE_NEGATIVES, falls_with="lr_positive", best="low")
    def prevalence_for_ppv(self, target: Input) -> Term:
        """The lowest prevalence at which the PPV reaches a target.

        ``T(1-b) / (T(1-b) + a(1-T))`` for a target T strictly between 0 and 1.

        Examples
        --------
        >>> pl.select(pp.rates(0.90, 0.95).prevalence_for_ppv(0.5)).item()
        0.052631...
        """
        test = self._state
        goal = test.read(target, "target", TARGET)
        return goal * test.fpr / (goal * test.fpr + test.sensitivity * (1 - goal))

    @metric(Needs.TRUE_NEGATIVES, falls_with="lr_negative")
    def prevalence_for_npv(self, target: Input) -> Term:
        """The highest prevalence at which the NPV reaches a target.

        ``b(1-T) / (b(1-T) + T(1-a))`` for a target T strictly between 0 and 1.
        """
        test = self._state
        goal = test.read(target, "target", TARGET)
        cleared = test.specificity * (1 - goal)
        return cleared / (cleared + goal * test.fnr)

    @metric(Needs.TRUE_NEGATIVES, survey_parameter="apparent", best=None)
    def true_prevalence(self, apparent: Input) -> Term:
        """The prevalence behind an observed share of positive results (Rogan-Gladen).

        ``(q + b - 1) / (a + b - 1)`` for an apparent prevalence q, clipped to [0, 1]; null unless
        the test is informative. Its `interval` takes q as exact; `at_survey` allows
        for the size of the survey too.

        Examples
        --------
        >>> pl.select(pp.rates(0.90, 0.95).true_prevalence(0.10)).item()
        0.058823...
        """
        test = self._state
        observed = test.read(apparent, "apparent prevalence", PROBABILITY)
        return test.rogan_gladen(observed).clip(0, 1)
