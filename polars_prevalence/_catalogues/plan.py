"""What `score` will add to a frame, and the ways to run it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_prevalence._errors import InvalidValueError
from polars_prevalence._evidence.evidence import Published
from polars_prevalence._graph.backends import Backend, backend_for, with_terms
from polars_prevalence._graph.checks import checks_in, is_valid
from polars_prevalence._graph.polars_ops import column, first_failure_message
from polars_prevalence._graph.terms import SOURCES, Op, Term, either, total, walk
from polars_prevalence._tables.frames import collect, is_small


@dataclass(frozen=True, kw_only=True)
class ScorePlan:
    """A table of tests, and the columns to add to it. `plan_scores` makes one."""

    source: pl.LazyFrame  # the table of tests
    scenarios: pl.LazyFrame | None  # each test gets a row for each of these
    prefix: str  # of temporary columns
    terms: Mapping[str, Term] = field(default_factory=dict)  # from each new column to its formula
    expressions: Sequence[pl.Expr] = ()  # the caller's own, which are computed after the terms
    order: Sequence[str] = ()  # every column of the result
    results: Mapping[str, str] = field(default_factory=dict)  # from usual name to actual column
    scenario_columns: Sequence[str] = ()  # the columns that tell one test's rows apart
    published: Sequence[Published] = ()  # the rates that come with published limits

    def lazy(
        self, extra: Mapping[str, Term] | None = None, backend: Backend | None = None
    ) -> pl.LazyFrame:
        """Return the scored frame, with any `extra` terms as further columns."""
        frame, remaining = self._cross_with_scenarios(backend)
        return self._add_results(frame, remaining, extra or {}, backend)

    def collect(self, rows: int) -> pl.DataFrame:
        """Return the scored frame in memory. An error about a value says which row holds it.

        `rows` is the height of the source, from which the back end and the engine are chosen.
        """
        try:
            return self._collect(rows)
        except InvalidValueError:
            found = self.first_invalid()
            if found is None:
                raise
            index, complaint = found
            raise InvalidValueError(
                f"row index {index}: {complaint}. With `strict=False` such rows give null"
            ) from None

    def _collect(self, rows: int) -> pl.DataFrame:
        """Run the plan in the way that is fastest for its size."""
        if self.scenarios is not None:
            rows *= self.scenarios.select(pl.len()).collect().item()
        backend = backend_for(self.terms.values(), rows)
        computed = self._run_kernel() if backend == "fused" else None
        if computed is not None:
            scored = self._add_results(computed.lazy(), {}, {}, "native")
            return collect(scored, in_memory=True)
        frame, remaining = self._cross_with_scenarios(backend)
        # The fused loop is quickest on whole columns, but Polars crosses frames quickest in a
        # stream. Simplifying would fuse a * b + c into a step that is slower than the two apart.
        if backend == "fused" and self.scenarios is not None:
            frame = collect(frame, simplify=False).lazy()
        scored = self._add_results(frame, remaining, {}, backend)
        return collect(scored, in_memory=backend == "fused" or is_small(rows), simplify=False)

    def _run_kernel(self) -> pl.DataFrame | None:
        """Add the terms by calling the fused loop directly. None if it cannot give them."""
        from polars_prevalence._graph import in_memory

        if not in_memory.reads_only_columns(self.terms.values()):
            return None
        tests = collect(self.source, in_memory=True)
        if self.scenarios is None:
            return in_memory.with_terms(tests, self.terms)
        per_test, remaining = self._split_by_scenarios()
        scored_tests = in_memory.with_terms(tests, per_test)
        if scored_tests is None:
            return None
        scenarios = collect(self.scenarios, in_memory=True)
        return in_memory.crossed_with_terms(scored_tests, scenarios, remaining, self.order)

    def _split_by_scenarios(self) -> tuple[dict[str, Term], dict[str, Term]]:
        """Return the terms that no scenario changes, and then the rest."""
        per_test = {name: term for name, term in self.terms.items() if self._reads_only_tests(term)}
        remaining = {name: term for name, term in self.terms.items() if name not in per_test}
        return per_test, remaining

    def _cross_with_scenarios(
        self, backend: Backend | None
    ) -> tuple[pl.LazyFrame, Mapping[str, Term]]:
        """Return a row for each test and scenario, and the terms that are still to be computed.

        The terms that no scenario changes are computed before the join, once for each test.
        """
        if self.scenarios is None:
            return self.source, self.terms
        per_test, remaining = self._split_by_scenarios()
        kept = [column(name) for name in (*self.source.collect_schema(), *per_test)]
        tests = with_terms(self.source, per_test, self.prefix, backend).select(kept)
        crossed = tests.join(self.scenarios, how="cross", maintain_order="left_right")
        return crossed, remaining

    def _add_results(
        self,
        frame: pl.LazyFrame,
        terms: Mapping[str, Term],
        extra: Mapping[str, Term],
        backend: Backend | None,
    ) -> pl.LazyFrame:
        """Add the terms and then the caller's expressions, and put the columns in order."""
        frame = with_terms(frame, {**terms, **extra}, self.prefix, backend)
        final_columns = (*self.order, *extra)
        if self.expressions:
            # A selector in an expression must not pick up our temporary columns.
            present = frame.collect_schema()
            frame = frame.select(column(name) for name in final_columns if name in present)
        for expr in self.expressions:
            frame = frame.with_columns(expr)
        return frame.select([column(name) for name in final_columns])

    def _reads_only_tests(self, term: Term) -> bool:
        """Return whether a term is sure to read no column of the scenarios."""
        if self.scenarios is None:
            return True
        scenario_schema = self.scenarios.collect_schema()
        inputs = (part for part in walk([term]) if part.op in SOURCES and not part.arguments)
        # An input that is not a plain column is an expression, which might read anything.
        return all(part.op is Op.COLUMN and part.detail not in scenario_schema for part in inputs)

    @property
    def invalid(self) -> Term | None:
        """Whether a row has a value that `strict=False` turned to null; None if none can."""
        has_limits = [rate.known for rate in self.published]
        valid = is_valid([*self.terms.values(), *has_limits])
        return None if valid is None else ~valid

    @property
    def outside_limits(self) -> Term | None:
        """How many of a row's rates lie outside their published limits; None without limits."""
        flags = [either(~rate.consistent, 1, 0) for rate in self.published]
        return total(flags) if flags else None

    @property
    def no_width(self) -> Term | None:
        """How many of a row's rates have limits such as 100% to 100%; None without limits."""
        flags = [either(rate.consistent & rate.certain, 1, 0) for rate in self.published]
        return total(flags) if flags else None

    def first_invalid(self) -> tuple[int, str] | None:
        """Read the source again, and return the first invalid row's index and what is wrong.

        It gives None if no row is invalid, or if the fault is in a scenario or an expression.
        """
        # A check that has another inside it is left out, because the inner one would raise.
        checks = [
            check
            for check in checks_in(self.terms.values())
            if len(checks_in([check])) == 1 and self._reads_only_tests(check)
        ]
        if not checks:
            return None
        index = f"{self.prefix}row"
        complaint = f"{self.prefix}complaint"
        numbered = self.source.with_row_index(index)
        checked = with_terms(
            numbered, {complaint: first_failure_message(checks)}, self.prefix, "native"
        )
        first = checked.select(index, complaint).drop_nulls().head(1)
        try:
            found = first.collect(engine="streaming")
        except pl.exceptions.InvalidOperationError:  # raised by the caller's own expression
            return None
        if found.is_empty():
            return None
        return found[index].item(), found[complaint].item()
