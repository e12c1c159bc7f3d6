"""What to compute for each file, and under which names."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from polars_prevalence._catalogues.plan import ScorePlan
from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.requests import ScoreRequest
from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._errors import PrevalenceError
from polars_prevalence._graph.backends import Backend
from polars_prevalence._read.file_table import FileTable, naming_file
from polars_prevalence._read.options import LimitUse, ReadOptions
from polars_prevalence._storage.inputs import File
from polars_prevalence._tables.roles import ExactRoles


@dataclass(frozen=True, kw_only=True)
class Job:
    """What to compute for each file. It is sent to the workers of a cluster."""

    request: ScoreRequest
    reading: ReadOptions
    backend: Backend = "auto"

    @property
    def prevalence(self) -> Prevalence:
        return self.request.prevalence

    @property
    def copies(self) -> int:
        """The output rows for each input row."""
        return len(self.prevalence) if isinstance(self.prevalence, list | pl.DataFrame) else 1

    @property
    def settings(self) -> dict[str, object]:
        prevalence: object = self.prevalence
        if isinstance(prevalence, pl.DataFrame):
            prevalence = f"{prevalence.height} scenarios"
        reading = {
            name: sorted(value) if isinstance(value, frozenset) else value
            for name, value in vars(self.reading).items()
            if name not in ("limits", "expected", "overridable")
        }
        own = {name: getattr(self.request, name) for name in ("metrics", "confidence", "method")}
        return {"prevalence": prevalence, **own, **reading}

    def open(self, file: File) -> FileTable:
        """Read what this job uses and nothing else, so that nothing else can fail it."""
        numbers = [
            value
            for item in self.request.named
            for key, value in (item.parameters | (item.bars or {})).items()
            if isinstance(value, str) and key != "metric"
        ]
        columns, limits = dict(self.reading.columns), LimitUse.UNUSED
        given = (self.prevalence, *self.request.items)
        expressions = any(isinstance(item, pl.Expr) for item in given)  # they may read any role
        if isinstance(self.prevalence, str) and self.prevalence not in ("phi_e", "phi_n"):
            columns["prevalence"] = self.prevalence
        elif self.prevalence is not None and not expressions:
            columns["prevalence"] = None
        if self.request.wants_limits or expressions:
            limits = LimitUse.NEEDED if self.request.wants_limits else LimitUse.IF_READABLE
        numbers = [*self.reading.numbers, *numbers]
        return FileTable(
            file, replace(self.reading, columns=columns, numbers=numbers, limits=limits)
        )

    def plan(self, table: FileTable) -> ScorePlan:
        found = table.plan
        named = isinstance(self.prevalence, str) and found.columns.get("prevalence")
        own = named or self.prevalence is None
        request = replace(
            self.request,
            prevalence=named or self.prevalence,
            columns=found.columns,
            percent=ExactRoles(r for r in found.percent if own or not r.startswith("prevalence")),
            strict=self.reading.strict,
            counts_from_rates=found.counts_from_rates,
        )
        with naming_file(table.file):
            try:
                return plan_scores(table.frame, request)
            except PrevalenceError as error:
                if found.found or not table.rows.laid_out:
                    raise
                raise type(error)(f"{error}. If those are no headers, give `header_row=`") from None

    def naming_alike(self, inputs: Collection[Names]) -> Job:
        """The job with every name reserved that would mean two things among these inputs."""
        reserved = {name for names in inputs for name in names.others}
        for usual in {usual for names in inputs for usual, _ in names.results}:
            found = {dict(names.results).get(usual) for names in inputs} - {None}
            if len(found) > 1:
                reserved |= {usual.casefold()}
        clash = any(
            column.casefold() in reserved for names in inputs for _, (column, _) in names.results
        )
        if len(inputs) < 2 or not clash:
            return self
        return replace(self, request=replace(self.request, reserved=frozenset(reserved)))


class Names(NamedTuple):
    """What the columns of one input's scores are called."""

    results: tuple[tuple[str, tuple[str, bool]], ...]  # usual name: column, and if it is in percent
    others: frozenset[str]

    @classmethod
    def of(cls, table: FileTable, plan: ScorePlan) -> Names:
        results = tuple(
            (usual, (name, name not in plan.terms and usual in table.plan.percent))
            for usual, name in plan.results.items()
        )
        others = table.frame.collect_schema().keys() - plan.results.values()
        return cls(results, frozenset(name.casefold() for name in others))
