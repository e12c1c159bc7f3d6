"""A table of tests, on which a metric can be computed whatever kind each row is."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from polars_prevalence._errors import log
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Published
from polars_prevalence._evidence.role_reader import RoleReader
from polars_prevalence._evidence.row_kinds import RowKind, for_each_row, prior_columns, row_kinds
from polars_prevalence._graph.terms import UNKNOWN, Term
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
        return Needs.COUNTS in (self.kinds[-1].as_studied or self.main_test).has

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
        """Compute terms, so that each row gets those of its own kind."""
        return for_each_row(self.kinds, compute)
