"""`summary_of_findings`: what tests would do to so many people."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import polars as pl

from polars_prevalence._catalogues.named_tests import NamedTests, Naming, read_tests
from polars_prevalence._errors import OptionError, listing, percent_text, warn
from polars_prevalence._graph.inputs import is_number
from polars_prevalence._tables.frames import Table, as_list, collect
from polars_prevalence._tables.roles import Columns, Percent

_OUTCOMES = {
    "tp": "True positives (found)",
    "fn": "False negatives (missed)",
    "tn": "True negatives (cleared)",
    "fp": "False positives (false alarms)",
}


def whole_people(shares: Sequence[float]) -> list[int]:
    """Whole people who still add up: the largest remainders are rounded up."""
    people = [math.floor(share) for share in shares]
    by_remainder = sorted(range(len(shares)), key=lambda cell: people[cell] - shares[cell])
    for cell in by_remainder[: round(sum(shares)) - sum(people)]:
        people[cell] += 1
    return people


def summary_of_findings(
    tests: Table,
    *,
    prevalence: float | Iterable[float],
    per: int = 1000,
    label: Naming = None,
    columns: Columns = None,
    percent: Percent = False,
) -> pl.DataFrame:
    """The table of a diagnostic review: the outcomes among `per` people, with their 95% limits.

    It has a row for each ``test`` and ``outcome``, and a column of text for each prevalence. A
    test's four outcomes are rounded so that they add up.

    Parameters
    ----------
    tests
        A table of tests, such as the result of `pool`.
    label
        The column, or the columns, that name the tests. By default, the likeliest column of text.
    columns, percent
        As in `score`.

    Examples
    --------
    >>> test = pl.DataFrame({"test": ["A"], "tp": 95, "fn": 5, "fp": 10, "tn": 90})
    >>> pp.summary_of_findings(test, prevalence=[0.02, 0.2]).row(0)
    ('A', 'True positives (found)', '19 (18 to 20)', '190 (178 to 196)')
    """
    named = read_tests(tests, label, {**(columns or {}), "prevalence": None}, percent)
    named = named.only(named.frame)
    for key in (key for key, name in named.about.items() if name == "fit"):
        unsure = collect(
            named.frame.filter(pl.col(key).cast(pl.String).is_in(["separated", "large_tau"]))
        )
        if unsure.height:
            warn(f"read `fit` before you quote the figures of {listing(unsure['test'], 10)}")
    return _findings(named, as_list(prevalence), per)


def _findings(tests: NamedTests, prevalences: Sequence[float], per: int) -> pl.DataFrame:
    if not (is_number(per) and per >= 1 and per % 1 == 0):
        raise OptionError(f"`per=` must be a whole number of people, got {per!r}")
    prevalences = list(dict.fromkeys(prevalences))
    scored = collect(tests.score([f"expected({int(per)})"], prevalences, 0.95))
    if 0 < (rarest := min(prevalences)) * per < 1:
        warn(f"at {percent_text(rarest)}, {per:,} people hold less than one case: raise `per=`")
    columns: dict[str, list[str | None]] = {percent_text(p): [] for p in prevalences}
    for row in scored.iter_rows(named=True):
        names = [f"expected_{cell}_{int(per)}" for cell in _OUTCOMES]
        shares = [row[name] for name in names]
        cells: list[str | None] = [None] * len(names)
        for place, people in enumerate(() if None in shares else whole_people(shares)):
            lower, upper = row[f"{names[place]}_lower"], row[f"{names[place]}_upper"]
            limits = (
                ""
                if lower is None
                else f" ({min(round(lower), people):,} to {max(round(upper), people):,})"
            )
            cells[place] = f"{people:,}{limits}"
        columns[percent_text(row["prevalence"])] += cells
    outcomes = pl.DataFrame({"outcome": _OUTCOMES.values()})
    rows = collect(tests.frame.select("test")).join(
        outcomes, how="cross", maintain_order="left_right"
    )
    return rows.with_columns(pl.Series(name, cells, pl.String) for name, cells in columns.items())
