"""What `score` will add to a frame, and the ways to run it."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_prevalence._errors import InvalidValueError
from polars_prevalence._graph.backends import Backend, backend_for, with_terms
from polars_prevalence._graph.checks import checks_in, is_valid
from polars_prevalence._graph.polars_ops import column, first_failure_message
from polars_prevalence._graph.terms import SOURCES, Op, Term, either, total, walk
from polars_prevalence._limits.evidence import Published
from polars_prevalence._tables.frames import collect, is_small


@dataclass(frozen=True, kw_only=True)
class ScorePlan:
    source: pl.LazyFrame
    scenarios: pl.LazyFrame | None  # to cross the source with
    prefix: str  # of temporary columns
    terms: Mapping[str, Term] = field(default_factory=dict)  # by column
    expressions: Sequence[pl.Expr] = ()  # the caller's own, which come after the terms
    order: Sequence[str] = ()
    results: Mapping[str, str] = field(default_factory=dict)  # from usual name to column
    scenario_columns: Sequence[str] = ()  # those that tell a test's rows apart
    published: Sequence[Published] = ()

    def lazy(
        self, extra: Mapping[str, Term] | None = None, backend: Backend | None = None
    ) -> pl.LazyFrame:
        """The scored frame, with any extra terms as further columns."""
        return self._completed(*self._crossed(backend), extra or {}, backend)

    def collect(self, rows: int) -> pl.DataFrame:
        """The scores of a source that has this many rows, in memory."""
        try:
            return self._collect(rows)
        except InvalidValueError as error:
            raise InvalidValueError(self._locate() or str(error)) from error.__cause__

    def _collect(self, rows: int) -> pl.DataFrame:
        if self.scenarios is not None:
            rows *= self.scenarios.select(pl.len()).collect().item()
        backend = backend_for(self.terms.values(), rows)
        # Simplifying would fuse a * b + c into a kernel that is slower than the two steps.
        run = functools.partial(collect, simplify=False)
        frame, terms = self._crossed(backend)
        # The loop is quickest on whole columns, but Polars crosses frames quickest in a stream.
        if backend == "fused" and self.scenarios is not None:
            frame = run(frame).lazy()
        in_memory = backend == "fused" or is_small(rows)
        return run(self._completed(frame, terms, {}, backend), in_memory=in_memory)

    def _crossed(self, backend: Backend | None) -> tuple[pl.LazyFrame, Mapping[str, Term]]:
        """A row for each test and scenario, and the terms that are still to be computed.

        What no scenario changes is computed first, once for each test.
        """
        if self.scenarios is None:
            return self.source, self.terms
        once = {name: term for name, term in self.terms.items() if self._is_of_source(term)}
        kept = map(column, (*self.source.collect_schema(), *once))
        frame = with_terms(self.source, once, self.prefix, backend).select(kept)
        frame = frame.join(self.scenarios, how="cross", maintain_order="left_right")
        return frame, {name: term for name, term in self.terms.items() if name not in once}

    def _completed(
        self,
        frame: pl.LazyFrame,
        terms: Mapping[str, Term],
        extra: Mapping[str, Term],
        backend: Backend | None,
    ) -> pl.LazyFrame:
        frame = with_terms(frame, {**terms, **extra}, self.prefix, backend)
        for expr in self.expressions:
            frame = frame.with_columns(expr)
        return frame.select([column(name) for name in (*self.order, *extra)])

    def _is_of_source(self, term: Term) -> bool:
        """Whether the term is sure to read no column of the scenarios."""
        if self.scenarios is None:
            return True
        theirs = self.scenarios.collect_schema()
        sources = (term for term in walk([term]) if term.op in SOURCES and not term.arguments)
        return all(term.op is Op.COLUMN and term.detail not in theirs for term in sources)

    @property
    def invalid(self) -> Term | None:
        """Whether a row fails a lenient check; None if there is no such check."""
        valid = is_valid([*self.terms.values(), *(e.known for e in self.published)])
        return None if valid is None else ~valid

    @property
    def outside_limits(self) -> Term | None:
        """How many of a row's published rates lie outside their own limits."""
        counts = [either(~e.consistent, 1, 0) for e in self.published]
        return total(counts) if counts else None

    @property
    def no_width(self) -> Term | None:
        """How many of them are given as certain."""
        counts = [either(e.consistent & e.certain, 1, 0) for e in self.published]
        return total(counts) if counts else None

    def first_invalid(self) -> tuple[int, str] | None:
        """The index of the first invalid input row and what is wrong with it, by a second pass."""
        checks = [
            check
            for check in checks_in(self.terms.values())
            if len(checks_in([check])) == 1 and self._is_of_source(check)
        ]
        if not checks:
            return None
        index, text = f"{self.prefix}row", f"{self.prefix}complaint"
        frame = with_terms(
            self.source.with_row_index(index),
            {text: first_failure_message(checks)},
            self.prefix,
            "native",
        )
        found = frame.select(index, text).drop_nulls().head(1)
        try:
            rows = found.collect(engine="streaming").rows()
        except pl.exceptions.InvalidOperationError:  # a check inside the caller's own expression
            return None
        return (rows[0][0], rows[0][1]) if rows else None

    def _locate(self) -> str | None:
        found = self.first_invalid()
        if found is None:
            return None
        return f"row index {found[0]}: {found[1]}. With `strict=False` such rows give null"
