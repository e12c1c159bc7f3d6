"""Decide whether a result of `score` is already in the table, so that no column need be added.

Ask for the sensitivity of a table of rates, and the answer is the table's own column.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import polars as pl

from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._evidence.catalogue import Catalogue
from polars_prevalence._evidence.row_kinds import pooled_columns
from polars_prevalence._graph.backends import with_terms
from polars_prevalence._graph.checks import LIMIT
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits.requests import USUAL_CONFIDENCE, numeric_metric
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.roles import PARSED, RATES, Role

# Limits that differ by less are the same. It allows for a table stored with five decimals.
_SAME_LIMIT = 1e-4
_SAME_LEVEL = 1e-6  # it allows for a level stored as Float32


class OwnColumns:
    """Finds the table's columns that hold a rate, or a rate's limit, just as it was asked for.

    `source` is the table. Unless it is `in_memory`, only the level that `pool` recorded is read.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        request: ScoreRequest,
        source: pl.LazyFrame,
        *,
        in_memory: bool,
    ) -> None:
        self._catalogue = catalogue
        self._request = request
        self._source = source
        self._in_memory = in_memory

    def of_rate(self, name: str, role: Role) -> str | None:
        """Return the table's column for a rate whose result would be called `name`, or None."""
        if self._catalogue.is_shrunk:
            return None
        # A rate that is computed from counts may differ from the one printed beside them.
        if self._catalogue.has_counts and not self._request.counts_from_rates:
            return None
        return self._read_from(name, role)

    def of_limit(self, name: str, role: Role) -> str | None:
        """Return the table's column for a limit whose result would be called `name`, or None."""
        if self._catalogue.has_counts or self._catalogue.is_shrunk:
            return None
        found = self._read_from(name, role)
        if found is None or not self._limits_are_as_asked:
            return None
        return found

    def _read_from(self, name: str, role: Role) -> str | None:
        """Return the column called `name`, in any letter case, if the role was read from it."""
        if name.casefold() in self._request.reserved:
            return None
        reader = self._catalogue.reader
        read_from = reader.column_of(role)
        namesakes = [own for own in reader.schema if own.strip().casefold() == name.casefold()]
        if namesakes and read_from == role + PARSED:
            # The file reader made a copy. The original will do if it holds numbers, not text.
            original = namesakes[0]
            if reader.schema[original].is_numeric() and reader.roles.usual(role) == [original]:
                return original
            return None
        return read_from if read_from in namesakes else None

    @cached_property
    def _limits_are_as_asked(self) -> bool:
        """Whether the table's limits of the rates are at the level of the other results' limits.

        A pooled row's limits come from its model, at whatever level is asked. A table of format 2
        does not record the level at which it was pooled.
        """
        reader = self._catalogue.reader
        if pooled_columns(reader) is None:
            levels = [reader.level_of_limits(rate) for rate in RATES]
            return all(level == self._request.confidence for level in levels)
        if self._in_memory:
            return self._largest_gap(self._source) < _SAME_LIMIT
        recorded = reader.column_of(Role.CONFIDENCE)
        if recorded is None:
            return self._request.confidence == USUAL_CONFIDENCE
        # A text file gives the level as text. Other text is a `by` column of the same name.
        level = column(recorded).cast(pl.String).cast(pl.Float64, strict=False)
        is_as_asked = (
            level.fill_null(USUAL_CONFIDENCE) - self._request.confidence
        ).abs() < _SAME_LEVEL
        return bool(collect(self._source.select(is_as_asked.all())).item())

    def _largest_gap(self, source: pl.LazyFrame) -> float:
        """Return how far the table's limits of the rates lie, at most, from those asked for."""
        # An invalid value is reported later, with its row, when the table is scored.
        reader = replace(self._catalogue.reader, strict=False)
        catalogue = Catalogue(reader)
        prefix = temporary_prefix(reader.schema)
        gaps: dict[str, Term] = {}
        for rate in RATES:
            stored = reader.limits(rate, LIMIT)
            if stored is None:
                continue
            lower, upper = self._asked_limits(catalogue, rate)
            gaps[f"{prefix}{rate}_lower_gap"] = abs(stored[0] - lower)
            gaps[f"{prefix}{rate}_upper_gap"] = abs(stored[1].clip(0, 1) - upper)
        measured = with_terms(source, gaps, prefix, "native")
        largest = collect(measured.select(pl.max_horizontal(*gaps).max()), in_memory=True).item()
        return float(largest or 0)

    def _asked_limits(self, catalogue: Catalogue, rate: Role) -> tuple[Term, Term]:
        """Return the lower and the upper limit of a rate at the asked level."""
        metric = numeric_metric(rate)
        confidence = self._request.confidence
        _, lower, upper = catalogue.for_each_row(lambda test: metric.terms(test, confidence, None))
        return lower, upper
