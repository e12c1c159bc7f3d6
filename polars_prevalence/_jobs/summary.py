"""`Summary`: what `score_files` counted while it ran."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from polars_prevalence._errors import Note, rows_text


@dataclass
class Summary:
    """What `score_files` wrote, and how much of it is null because of a fault in the input.

    Check it in a job that nobody watches. Only `rows` counts a test once for each prevalence or
    scenario: the others count the input. ``total += summary`` adds up the counts of several runs.

    Attributes
    ----------
    rows
        The number of rows written.
    invalid
        The number of input rows with an invalid value, which got null results. It is 0 unless
        ``strict=False``, because such a row otherwise stops the run.
    outside_limits
        The number of published rates that lie outside their own confidence limits. The limits of
        any metric that depends on one are null. It is 0 unless limits or a verdict were asked for.
    no_width
        Likewise, the number of published rates of 0 or 1 whose limits have no width, such as
        100% (100% to 100%).
    scenario_columns
        The columns that tell a test's rows apart, where it has a row for each of several
        prevalences or scenarios. Empty for a folder output.
    result_columns
        The columns that hold the metrics and their limits. Empty for a folder output.

    Examples
    --------
    >>> import io
    >>> summary = pp.score_files("data/diagnostic_tests.csv", io.BytesIO(), prevalence=[0.01, 0.1])
    >>> summary
    Summary(rows=42, invalid=0, outside_limits=0)
    >>> summary.scenario_columns
    ['prevalence']
    """

    rows: int = 0
    invalid: int = 0
    outside_limits: int = 0
    no_width: int = field(default=0, repr=False)
    scenario_columns: Sequence[str] = field(default=(), repr=False, compare=False)
    result_columns: Sequence[str] = field(default=(), repr=False, compare=False)

    def notes(self, strict: bool) -> Iterator[str]:
        """The sentences that the command line prints about these counts.

        Give the run's `strict`. Without it, the number of invalid rows is stated even if it is 0.
        """
        if not strict:
            invalid = f"{rows_text(self.invalid)} had an invalid value"
            yield Note(f"{invalid}, and got nulls", for_readers=f"{invalid}, and got no figures")
        without_limits = []
        if self.outside_limits:
            without_limits.append(
                f"published rates outside their own limits: {self.outside_limits:,}. "
                "Limits that depend on them"
            )
        if self.no_width:
            without_limits.append(
                f"published rates of 0 or 1 whose limits have no width: {self.no_width:,}. "
                "No study can show that, so limits that depend on them"
            )
        for limits in without_limits:
            yield Note(f"{limits} are null", for_readers=f"{limits} are left blank")

    def __iadd__(self, other: Summary) -> Summary:
        """Add another run's counts to these."""
        self.rows += other.rows
        self.invalid += other.invalid
        self.outside_limits += other.outside_limits
        self.no_width += other.no_width
        return self
