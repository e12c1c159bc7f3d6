# Written by `python -m docs.build`, from the table of metrics.

from typing import Literal

import polars as pl

from polars_prevalence._graph.inputs import Input

class MetricMethods:
    _receiver: pl.Expr
    def sensitivity(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The share of those with the condition who test positive."""
    def specificity(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The share of those without the condition who test negative."""
    def fpr(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """False positive rate: the share of those without the condition who test positive."""
    def fnr(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """False negative rate: the share of those with the condition who test negative."""
    def lr_positive(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """Positive likelihood ratio: what a positive result multiplies the odds by."""
    def lr_negative(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """Negative likelihood ratio: what a negative result multiplies the odds by."""
    def dor(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """Diagnostic odds ratio: the positive likelihood ratio over the negative one."""
    def youden(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """Youden's J: how far the test is above chance."""
    def balanced_accuracy(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The accuracy that the test has at a prevalence of one half."""
    def informative(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """Whether the test is better than chance."""
    def phi_e(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """φe, the prevalence threshold: below it the PPV falls steeply."""
    def phi_n(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """φn, the negative prevalence threshold: above it the NPV falls steeply."""
    def f1_ratio(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """F1 at prevalence 1 over F1 at φe: the most that F1 can gain above the threshold."""
    def fbeta_ratio(self, specificity: Input, beta: Input, *, strict: bool = True) -> pl.Expr:
        """Fβ at prevalence 1 over Fβ at φe."""
    def fowlkes_mallows_ratio(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The Fowlkes-Mallows index at prevalence 1 over that at φe."""
    def mcc_ratio(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """MCC at φn over MCC at φe."""
    def peak_mcc(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The highest MCC that the test reaches at any prevalence."""
    def peak_mcc_prevalence(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The prevalence at which MCC is highest."""
    def prevalence_for_ppv(
        self, specificity: Input, target: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The lowest prevalence at which the PPV reaches a target."""
    def prevalence_for_npv(
        self, specificity: Input, target: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The highest prevalence at which the NPV reaches a target."""
    def true_prevalence(
        self, specificity: Input, apparent: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The prevalence behind an observed share of positive results (Rogan-Gladen)."""
    def prevalence(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """The share of the population that has the condition."""
    def apparent_prevalence(
        self, specificity: Input, prevalence: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The share of the population that tests positive."""
    def ppv(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """Positive predictive value: the share of positive results that are right."""
    def npv(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """Negative predictive value: the share of negative results that are right."""
    def fdr(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """False discovery rate: the share of positive results that are wrong."""
    def false_omission_rate(
        self, specificity: Input, prevalence: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The share of negative results that are wrong."""
    def accuracy(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """The share of all results that are right."""
    def f1(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """The harmonic mean of precision and recall."""
    def fbeta(
        self, specificity: Input, prevalence: Input, beta: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The F-score that weighs recall β times as much as precision."""
    def fowlkes_mallows(
        self, specificity: Input, prevalence: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The geometric mean of precision and recall."""
    def mcc(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """Matthews correlation coefficient between the results and the truth."""
    def jaccard(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """The overlap between those who test positive and those who have the condition."""
    def markedness(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """How far the predictive values are above chance."""
    def kappa(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """Cohen's kappa: agreement with the truth beyond what chance gives."""
    def truth_to_label_ratio(
        self, specificity: Input, prevalence: Input, *, strict: bool = True
    ) -> pl.Expr:
        """True cases for each positive result. Precision is recall times this."""
    def headroom(
        self,
        specificity: Input,
        prevalence: Input,
        metric: Literal["f1", "fbeta", "fowlkes_mallows"] = "f1",
        *,
        beta: Input | None = None,
        strict: bool = True,
    ) -> pl.Expr:
        """A metric at prevalence 1 over that metric here: how much the low prevalence costs."""
    def regime(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """Where the prevalence lies against the two thresholds."""
    def blind_spot(
        self, specificity: Input, prevalence: Input, floor: Input = 0.8, *, strict: bool = True
    ) -> pl.Expr:
        """The one of precision, recall and specificity that is poor while the other two look good."""
    def net_benefit(
        self, specificity: Input, prevalence: Input, threshold: Input, *, strict: bool = True
    ) -> pl.Expr:
        """True positives for each person tested, less false positives at an exchange rate."""
    def number_needed_to_screen(
        self, specificity: Input, prevalence: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The people to test for each case found."""
    def specificity_for_ppv(
        self, specificity: Input, prevalence: Input, target: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The specificity that would bring the PPV to a target, at this sensitivity and prevalence."""
    def repeats_for_ppv(
        self, specificity: Input, prevalence: Input, target: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The independent positive results in a row that bring the PPV to a target."""
    def expected_tp(
        self, specificity: Input, prevalence: Input, per: Input = 1000, *, strict: bool = True
    ) -> pl.Expr:
        """The cases found among `per` people tested."""
    def expected_fp(
        self, specificity: Input, prevalence: Input, per: Input = 1000, *, strict: bool = True
    ) -> pl.Expr:
        """The false alarms among `per` people tested."""
    def expected_fn(
        self, specificity: Input, prevalence: Input, per: Input = 1000, *, strict: bool = True
    ) -> pl.Expr:
        """The cases missed among `per` people tested."""
    def expected_tn(
        self, specificity: Input, prevalence: Input, per: Input = 1000, *, strict: bool = True
    ) -> pl.Expr:
        """The people rightly cleared among `per` people tested."""
    def expected_cost(
        self, specificity: Input, prevalence: Input, fp: Input, fn: Input, *, strict: bool = True
    ) -> pl.Expr:
        """The cost of errors for each person tested."""
    def precision(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """Positive predictive value: the share of positive results that are right."""
    def recall(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The share of those with the condition who test positive."""
    def ppa(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The share of those with the condition who test positive."""
    def npa(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The share of those without the condition who test negative."""
