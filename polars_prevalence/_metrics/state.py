"""What the formulas know of a test: its four rates and, in a population, its four cells."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Flag, auto
from typing import NamedTuple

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
    COUNTS = auto()  # a study's own, at their own prevalence
    TRUE_NEGATIVES = auto()


def needs_true_negatives(what: str) -> UnavailableError:
    return UnavailableError(
        f"{what} needs true negatives, and these counts have none (tn=None, or no tn column). "
        "Give tn, or use precision, recall, f1, fbeta, fowlkes_mallows or jaccard"
    )


class Cells(NamedTuple):
    """A study's counts, or the shares of a population."""

    tp: Term
    fp: Term
    fn: Term
    tn: Term
    cases: Term
    controls: Term
    total: Term

    @classmethod
    def counted(cls, tp: Term, fp: Term, fn: Term, tn: Term) -> Cells:
        return cls(tp, fp, fn, tn, tp + fn, fp + tn, (tp + fn) + (fp + tn))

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
        return self.determinant / (self.predicted_positive * self.predicted_negative)

    @property
    def mcc(self) -> Term:
        # The product of all four margins would underflow.
        skew = self.cases * self.controls / (self.predicted_positive * self.predicted_negative)
        return self.markedness / skew.sqrt()

    def f_score(self, beta_squared: Term) -> Term:
        hits = (1 + beta_squared) * self.tp
        return hits / (hits + beta_squared * self.fn + self.fp)


@dataclass(frozen=True, eq=False, kw_only=True)
class State:
    # All four rates are held, because 1 - b loses digits that fp / (fp + tn) keeps.
    sensitivity: Term
    specificity: Term
    fnr: Term
    fpr: Term
    cells: Cells | None = None
    has: Needs = Needs.TRUE_NEGATIVES
    strict: bool

    def read(self, value: Input | Term, role: str, domain: Domain) -> Term:
        return read(value, role, domain, strict=self.strict)

    def split(self, cases: Term, controls: Term, total: Term) -> Cells:
        """The cells that these rates give a population."""
        positive = self.sensitivity * cases, self.fpr * controls
        negative = self.fnr * cases, self.specificity * controls
        return Cells(*positive, *negative, cases, controls, total)

    def beta_squared(self, beta: Input) -> Term:
        weight = self.read(beta, "beta", POSITIVE)
        return weight * weight

    @property
    def roots(self) -> tuple[Term, Term, Term, Term]:
        """√a, √(1-b), √b and √(1-a)."""
        return self.sensitivity.sqrt(), self.fpr.sqrt(), self.specificity.sqrt(), self.fnr.sqrt()

    @property
    def lr_positive(self) -> Term:
        return self.sensitivity / self.fpr

    @property
    def youden(self) -> Term:
        # a + b - 1, in a form that does not cancel in the corners.
        return self.sensitivity * self.specificity - self.fnr * self.fpr

    @property
    def informative(self) -> Term:
        return self.youden > ROUNDING

    @property
    def phi_e(self) -> Term:
        s, t, _, _ = self.roots
        return t / (s + t)

    @property
    def phi_n(self) -> Term:
        _, _, u, v = self.roots
        return u / (u + v)

    def prevalence_behind(self, apparent: Term) -> Term:
        """Rogan and Gladen's estimate, before it is clipped."""
        return where(self.informative, (apparent - self.fpr) / self.youden)

    def f_ratio(self, beta_squared: Term) -> Term:
        s, t, _, _ = self.roots
        return 1 + s * t * (1 / (beta_squared + self.sensitivity))


@dataclass(frozen=True, eq=False, repr=False)
class Formulas:
    """Base of the classes whose methods are the metrics."""

    _state: State

    @property
    def _cells(self) -> Cells:
        assert self._state.cells is not None  # a metric that reads them needs a prevalence
        return self._state.cells
