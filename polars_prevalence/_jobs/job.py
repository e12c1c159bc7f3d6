"""`Job`: how to read each file of tests, and what to compute from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl
import polars.selectors as cs

from polars_prevalence._catalogues.fitted_priors import FittedPriors, TableToShrink, fit_priors
from polars_prevalence._catalogues.plan import ScorePlan
from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.scenarios import (
    THRESHOLD_WORDS,
    Prevalence,
    checked_prevalence,
    scenario_columns,
)
from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._errors import PrevalenceError
from polars_prevalence._evidence.catalogue import note_if_shrunk
from polars_prevalence._files.read.file_table import FileTable, naming_file
from polars_prevalence._files.read.options import LimitUse, ReadOptions
from polars_prevalence._files.storage.addresses import naming_addresses
from polars_prevalence._files.storage.inputs import File
from polars_prevalence._graph.backends import Backend
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.columns import output_names, selects_columns
from polars_prevalence._tables.frames import as_list
from polars_prevalence._tables.groups import By
from polars_prevalence._tables.roles import (
    PARSED,
    PREVALENCE_AND_LIMITS,
    ExactRoles,
    Role,
    Roles,
    Unlisted,
    percent_roles,
)

# The fields of `ReadOptions` that we set, and users do not.
_INTERNAL_READ_OPTIONS = (
    "limits",
    "overridable",
    "expected",
    "labels",
    "scores",
    "undetected",
    "named",
    "reads_hidden",
)


@dataclass(frozen=True, kw_only=True)
class Job:
    """What to compute for each file. It is sent to the workers of a cluster."""

    request: ScoreRequest
    reading: ReadOptions
    backend: Backend = "auto"
    shrink: bool = False
    shrink_by: By = None
    priors: FittedPriors | None = None
    """What shrinking adds to each file's rows, once `with_fitted_priors` has fitted it."""

    @property
    def prevalence(self) -> Prevalence:
        return self.request.prevalence

    @property
    def _prevalence_column(self) -> str | None:
        """The column that `prevalence=` names, as text or with `pl.col`, or else None."""
        if isinstance(self.prevalence, pl.Expr) and self.prevalence.meta.is_column():
            return self.prevalence.meta.output_name()
        if isinstance(self.prevalence, str) and self.prevalence not in THRESHOLD_WORDS:
            return self.prevalence
        return None

    @property
    def rows_per_test(self) -> int:
        """The number of output rows for each input row: one for each prevalence or scenario."""
        if isinstance(self.prevalence, list | pl.DataFrame):
            return len(self.prevalence)
        return 1

    @property
    def settings(self) -> dict[str, object]:
        """The user's options, as they are recorded in the metadata of a Parquet result."""
        settings: dict[str, object] = {
            "prevalence": self.prevalence,
            "metrics": self.request.metrics,
            "confidence": self.request.confidence,
            "method": self.request.method,
        }
        if isinstance(self.prevalence, pl.DataFrame):
            settings["prevalence"] = f"{self.prevalence.height} scenarios"
        for name, value in vars(self.reading).items():
            if name not in _INTERNAL_READ_OPTIONS:
                settings[name] = sorted(value) if isinstance(value, frozenset) else value
        if self.shrink:
            settings["shrink"] = True
            settings["shrink_by"] = self.shrink_by
        return settings

    def with_fitted_priors(self, files: Sequence[File]) -> Job:
        """The same job, with priors that are fitted to the rows of all these files."""
        tables = [self._to_shrink(self.open(file)) for file in files]
        with naming_addresses(file.path for file in files):
            return replace(self, priors=fit_priors(tables))

    def avoiding(self, names: frozenset[str]) -> Job:
        """The same job, but its results take none of these names."""
        return replace(self, request=replace(self.request, reserved=names))

    def open(self, file: File) -> FileTable:
        """Open a file, parsing only the columns that this job uses, so no other can fail it."""
        # The caller's own expressions may read any role.
        asked = (self.prevalence, *self.request.items)
        has_expressions = any(isinstance(item, pl.Expr) for item in asked)

        columns = dict(self.reading.columns)
        numbers = list(self.reading.numbers)
        if self.prevalence is not None and not has_expressions:
            columns["prevalence"] = None  # the file's own is not used
        if self._prevalence_column is not None:
            columns["prevalence"] = self._prevalence_column
        elif isinstance(self.prevalence, str):
            # Scoring computes this threshold, unless an earlier run left it in the file.
            numbers.append(cs.by_name(self.prevalence, require_all=False))

        if self.request.wants_limits or self.shrink:
            limits = LimitUse.NEEDED
        elif has_expressions:
            limits = LimitUse.IF_READABLE
        else:
            limits = LimitUse.UNUSED

        for metric in self.request.named:
            numbers += metric.columns_read
        named = [
            name
            for name in (*as_list(self.shrink_by), self._prevalence_column)
            if isinstance(name, str)
        ]
        reading = replace(
            self.reading,
            columns=columns,
            numbers=numbers,
            limits=limits,
            named=[*self.reading.named, *named],
        )
        table = FileTable(file, reading)
        if self.priors is not None:
            table.frame = self.priors.add_to(self._to_shrink(table))
        return table

    def _to_shrink(self, table: FileTable) -> TableToShrink:
        """A file's tests, for fitting priors. Invalid rows are left for scoring to report."""
        percent = ExactRoles(table.plan.percent)
        with naming_file(table.file):
            return TableToShrink(
                table.frame, self.shrink_by, table.plan.columns, percent, strict=False
            )

    def _picks_own_prevalence(self, table: FileTable) -> bool:
        """Whether `prevalence=` picks the column that the reader took as the file's prevalence."""
        if self._prevalence_column is not None:
            return True
        if not (isinstance(self.prevalence, pl.Expr) and selects_columns(self.prevalence)):
            return False
        picked = output_names(table.frame.collect_schema(), "prevalence", self.prevalence)
        return picked == [table.plan.found.get("prevalence")]

    def plan(self, table: FileTable) -> ScorePlan:
        """The plan that scores an opened file, with the columns and units that were found in it."""
        detected = table.plan
        with naming_file(table.file):
            note_if_shrunk(Roles(table.frame.collect_schema(), detected.columns))
        prevalence = self.prevalence
        percent = set(detected.percent)
        own_column = detected.columns.get("prevalence")  # as the file spells it
        if own_column and self._picks_own_prevalence(table):
            prevalence = own_column if isinstance(prevalence, str) else column(own_column)
        elif prevalence is not None:
            # The file's own prevalence is not used, so only the caller can say what the unit is.
            percent.difference_update(PREVALENCE_AND_LIMITS)
            given = percent_roles(self.request.percent)
            percent |= given.intersection(PREVALENCE_AND_LIMITS)
            scenarios = checked_prevalence(prevalence, strict=False)
            if isinstance(scenarios, pl.LazyFrame) and isinstance(given, Unlisted):
                scenario_columns(scenarios.collect_schema(), wants_limits=False)  # refuses a unit
        request = replace(
            self.request,
            prevalence=prevalence,
            columns=detected.columns,
            percent=ExactRoles(percent),
            strict=self.reading.strict,
            counts_from_rates=detected.counts_from_rates,
            headers={role + PARSED: detected.found.get(role, role) for role in Role},
        )
        with naming_file(table.file):
            try:
                return plan_scores(table.frame, request)
            except PrevalenceError as error:
                if detected.found or not table.rows.laid_out:
                    raise
                # No column of a text file or a sheet was recognised, so the header may be lower.
                raise type(error)(
                    f"{error}. If that row is not the header, give `header_row=`"
                ) from None
