"""What the formulas know of a test: its four rates and, in a population, its four cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, NamedTuple

from polars_prevalence._errors import UnavailableError
from polars_prevalence._graph.checks import POSITIVE, Domain
from polars_prevalence._graph.inputs import Input, read
from polars_prevalence._graph.terms import Term, where

CELLS = ("tp", "fp", "fn", "tn")

ROUNDING = 1e-14
"""Values this close are taken as equal: 0.7 + 0.3 is 1, whatever the floats say."""


class Needs(Flag):
    """What a metric needs of a test, and what a test has."""

    NOTHING = 0
    PREVALENCE = auto()
    COUNTS = auto()  # a study's own counts, not moved to another prevalence
    TRUE_NEGATIVES = auto()


def needs_true_negatives(what: str) -> UnavailableError:
    """Return the error for something that was asked of counts without a tn."""
    return UnavailableError(
        f"{what} needs true negatives, and these counts have none (tn=None, or no tn column). "
        "Give tn, or use precision, recall, f1, fbeta, fowlkes_mallows or jaccard"
    )


class Cells(NamedTuple):
    """A confusion matrix and its class totals: a study's counts, or shares of a population."""

    tp: Term
    fp: Term
    fn: Term
    tn: Term
    cases: Term
    controls: Term
    total: Term
    entering: Term | None = None  # all who were tested, if some got no result and are in no cell

    @classmethod
    def counted(cls, tp: Term, fp: Term, fn: Term, tn: Term) -> Cells:
        """Make the matrix from its four cells, adding up the totals."""
        cases = tp + fn
        controls = fp + tn
        return cls(tp, fp, fn, tn, cases, controls, cases + controls)

    @property
    def everyone(self) -> Term:
        return self.total if self.entering is None else self.entering

    @property
    def predicted_positive(self) -> Term:
        return self.tp + self.fp

    @property
    def predicted_negative(self) -> Term:
        return self.fn + self.tn

    @property
    def determinant(self) -> Term:
        return self.tp * self.tn - self.fp * self.fn

    @property
    def prevalence(self) -> Term:
        return self.cases / self.total

    @property
    def ppv(self) -> Term:
        return self.tp / self.predicted_positive

    @property
    def markedness(self) -> Term:
        """PPV + NPV - 1, in a form that does not cancel."""
        return self.determinant / (self.predicted_positive * self.predicted_negative)

    @property
    def mcc(self) -> Term:
        """The determinant over √(product of the four margins), by way of the markedness."""
        # The product of all four margins would underflow.
        true_margins = self.cases * self.controls
        predicted_margins = self.predicted_positive * self.predicted_negative
        return self.markedness / (true_margins / predicted_margins).sqrt()

    def f_score(self, beta_squared: Term) -> Term:
        """Return Fβ = (1+β²)tp / ((1+β²)tp + β²fn + fp)."""
        hits = (1 + beta_squared) * self.tp
        return hits / (hits + beta_squared * self.fn + self.fp)


@dataclass(frozen=True, eq=False, kw_only=True)
class State:
    """A test as the formulas see it, with the quantities that several of them share.

    All four rates are held, because 1 - specificity loses digits that fp / (fp + tn) keeps.
    """

    sensitivity: Term
    specificity: Term
    fnr: Term
    fpr: Term
    cells: Cells | None = None  # None without a prevalence
    has: Needs = Needs.TRUE_NEGATIVES
    strict: bool  # whether an invalid input raises, or gives null

    def read(self, value: Input | Term, role: str, domain: Domain) -> Term:
        """Check a metric's parameter, as strictly as the test's own inputs were checked."""
        return read(value, role, domain, strict=self.strict)

    def cells_among(self, cases: Term, controls: Term, total: Term) -> Cells:
        """Return the cells that these rates give in a population."""
        return Cells(
            tp=self.sensitivity * cases,
            fp=self.fpr * controls,
            fn=self.fnr * cases,
            tn=self.specificity * controls,
            cases=cases,
            controls=controls,
            total=total,
        )

    def beta_squared(self, beta: Input) -> Term:
        """Check the β of an F-score, and return its square."""
        weight = self.read(beta, "beta", POSITIVE)
        return weight * weight

    @property
    def lr_positive(self) -> Term:
        return self.sensitivity / self.fpr

    @property
    def youden(self) -> Term:
        """Sensitivity + specificity - 1, in a form that does not cancel at extreme rates."""
        return self.sensitivity * self.specificity - self.fnr * self.fpr

    @property
    def informative(self) -> Term:
        """Whether the test is better than chance, by more than rounding."""
        return self.youden > ROUNDING

    @property
    def phi_e(self) -> Term:
        """The prevalence threshold of the PPV (Balayla, arXiv:2112.13289, eq. 2)."""
        return self.fpr.sqrt() / (self.sensitivity.sqrt() + self.fpr.sqrt())

    @property
    def phi_n(self) -> Term:
        """The prevalence threshold of the NPV (Balayla, eq. 21)."""
        return self.specificity.sqrt() / (self.specificity.sqrt() + self.fnr.sqrt())

    def rogan_gladen(self, apparent: Term) -> Term:
        """Return the prevalence behind a share of positive results, not clipped to 0 to 1."""
        return where(self.informative, (apparent - self.fpr) / self.youden)

    def f_score_ratio(self, beta_squared: Term) -> Term:
        """Return Fβ at a prevalence of 1 over Fβ at φe (Balayla, eq. 10)."""
        positives_at_phi_e = self.sensitivity.sqrt() * self.fpr.sqrt()
        return 1 + positives_at_phi_e * (1 / (beta_squared + self.sensitivity))


@dataclass(frozen=True, eq=False, repr=False)
class Formulas:
    """Base of the classes whose methods are the metrics."""

    _state: State

    def _for_each_row(self, compute: Callable[[Any], tuple[Term, ...]]) -> tuple[Term, ...]:
        """Compute terms from the test's state. In a stored table, rows may differ in kind."""
        return compute(self._state)

    @property
    def _cells(self) -> Cells:
        assert self._state.cells is not None  # a metric that reads them needs a prevalence
        return self._state.cells
