"""A table of tests, on which a metric can be computed whatever kind each row is."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from polars_prevalence._errors import UnavailableError, log
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Published
from polars_prevalence._evidence.role_reader import RoleReader
from polars_prevalence._evidence.row_kinds import RowKind, prior_columns, row_kinds
from polars_prevalence._graph.terms import UNKNOWN, Term, either, where
from polars_prevalence._metrics.state import Needs
from polars_prevalence._tables.roles import Role, Roles

SHRUNK_NOTE = "Each test's rates are shrunk towards the others', to allow for luck."
"""What a result says if it rests on the priors of `shrink`."""


def note_if_shrunk(roles: Roles) -> None:
    """Log `SHRUNK_NOTE` if a table has columns of priors."""
    if roles[Role.TP_PRIOR]:
        log.warning(SHRUNK_NOTE)


class Catalogue:
    """The tests that a table's rows describe. It holds terms over the columns, and no data."""

    def __init__(self, reader: RoleReader) -> None:
        self.reader = reader

    @cached_property
    def kinds(self) -> list[RowKind]:
        """The kinds of row. They are read on first use: a caller's own expressions need none."""
        return row_kinds(self.reader)

    @property
    def main_test(self) -> Test:
        """The test of the last kind of row, which decides what metrics may be asked for."""
        return self.kinds[-1].test

    @property
    def has_counts(self) -> bool:
        """Whether the table has columns of counts."""
        return Needs.COUNTS in (self.kinds[-1].without_priors or self.main_test).has

    @property
    def is_shrunk(self) -> bool:
        """Whether the table has columns of priors, which its tests' rates include."""
        return prior_columns(self.reader) is not None

    @property
    def has_true_negatives(self) -> bool:
        """Whether the specificity is known, as it must be to move to another prevalence."""
        return Needs.TRUE_NEGATIVES in self.main_test.has

    @property
    def has_evidence(self) -> bool:
        """Whether any row could have a confidence interval."""
        return any(kind.has_evidence for kind in self.kinds)

    @property
    def published(self) -> list[Published]:
        """The evidence of each rate that has columns of published limits."""
        found = []
        for kind in self.kinds:
            for evidence in kind.test.evidence:
                if isinstance(evidence, Published) and evidence.lower is not UNKNOWN:
                    found.append(evidence)
        return found

    def for_each_row(self, compute: Callable[[Test], tuple[Term, ...]]) -> tuple[Term, ...]:
        """Compute terms for each kind of row, and merge them so that a row gets its own kind's.

        If the main test lacks what `compute` needs, that is an error. If another kind lacks it, as
        rates lack the counts for chi-square, the rows of that kind are null.
        """
        merged = _computed(self.kinds[-1], compute)
        # From the last kind to the first, so that the first condition that a row meets wins.
        for kind in reversed(self.kinds[:-1]):
            assert kind.rows is not None
            try:
                terms = _computed(kind, compute)
            except UnavailableError:
                merged = tuple(where(~kind.rows, later) for later in merged)
            else:
                pairs = zip(terms, merged, strict=True)
                merged = tuple(either(kind.rows, term, later) for term, later in pairs)
        return merged


def _computed(kind: RowKind, compute: Callable[[Test], tuple[Term, ...]]) -> tuple[Term, ...]:
    """Compute terms for a kind. A metric of a study's own counts is computed without priors."""
    try:
        return compute(kind.test)
    except UnavailableError:
        if kind.without_priors is None:
            raise
        return compute(kind.without_priors)
