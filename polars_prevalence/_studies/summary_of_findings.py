"""`summary_of_findings`: the outcomes of each test among a given number of people."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from polars_prevalence._catalogues.named_tests import (
    NamedTests,
    Naming,
    OneTest,
    read_test_or_table,
)
from polars_prevalence._errors import OptionError, listing, log, percent_text, warn
from polars_prevalence._expressions.rates import Rates
from polars_prevalence._graph.checks import PROBABILITY
from polars_prevalence._graph.inputs import is_number, read_confidence, read_number
from polars_prevalence._tables.frames import Table, as_list, collect
from polars_prevalence._tables.roles import Columns, Percent, read_columns

_OUTCOMES = {
    "tp": "True positives (found)",
    "fn": "False negatives (missed)",
    "tn": "True negatives (cleared)",
    "fp": "False positives (false alarms)",
}
_DOUBTFUL_FITS = ["separated", "large_tau"]


def summary_of_findings(
    tests: Table | Rates,
    *,
    prevalence: float | Iterable[float],
    per: int = 1000,
    confidence: float = 0.95,
    label: Naming = None,
    columns: Columns = None,
    percent: Percent = None,
) -> pl.DataFrame:
    """A review's summary of findings: each test's outcomes among `per` people, with limits.

    It has a row for each ``test`` and ``outcome``, and a column of text for each prevalence. A
    test's four outcomes are rounded so that they add up. The brackets hold confidence limits.

    For a result of `pool`, those are for a typical setting. Each prevalence then also gets a column
    such as ``2% in a new setting``, with the prediction limits by which verdicts go. The table ends
    with the numbers of ``studies`` and ``participants`` behind each test.

    Parameters
    ----------
    tests
        A table of tests, such as the result of `pool`. Or one test that holds numbers, such as an
        `algorithm`, which `label` then names. Any results that it excludes get a fifth row.
    prevalence
        One or more prevalences, as fractions.
    per
        The number of people tested. There is a warning if it is so small that a test's errors, and
        their upper limit, round to 0.
    label
        The column, or the columns, that name the tests. By default, the likeliest column of text.
    confidence, columns, percent
        As in `score`.

    Examples
    --------
    >>> test = pl.DataFrame({"test": ["A"], "tp": 95, "fn": 5, "fp": 10, "tn": 90})
    >>> pp.summary_of_findings(test, prevalence=[0.02, 0.2]).row(0)
    ('A', 'True positives (found)', '19 (18 to 20)', '190 (178 to 196)')
    """
    if not (is_number(per) and per >= 1 and per % 1 == 0):
        raise OptionError(f"`per=` must be a whole number of people, got {per!r}")
    per = int(per)
    confidence = read_confidence(confidence)
    prevalences = _read_prevalences(prevalence)

    named = read_test_or_table(tests, label, {**read_columns(columns), "prevalence": None}, percent)
    named = named.only(named.frame)
    _warn_of_doubtful_fits(named)
    if named.is_shrunk:
        log.warning(named.shrunk_note)

    scored = collect(named.score([f"expected({per})"], prevalences, confidence))
    _warn_of_too_few_people(scored, min(prevalences), per)
    texts: dict[str, list[str | None]] = {percent_text(share): [] for share in prevalences}
    for row in scored.iter_rows(named=True):
        for heading, cells in _outcome_texts(row, per).items():
            texts.setdefault(heading, []).extend(cells)

    sizes = _numbers_of_studies_and_participants(named)
    outcomes = pl.DataFrame({"outcome": _OUTCOMES.values()})
    rows = collect(named.frame.select("test", **sizes))
    rows = rows.join(outcomes, how="cross", maintain_order="left_right")
    figures = [pl.Series(heading, cells, pl.String) for heading, cells in texts.items()]
    table = rows.select("test", "outcome", *figures, *sizes)
    if isinstance(named, OneTest) and not named.test._state.has_cells_of_its_rates:
        row = {"test": table["test"][0], "outcome": "Inconclusive"}
        for shares in collect(
            named.score(["inconclusive_rate"], prevalences, confidence)
        ).iter_rows(named=True):
            people = {
                key: value * per
                for key, value in shares.items()
                if key.startswith("inconclusive") and value is not None
            }
            estimate = round(people["inconclusive_rate"])
            limits = _limits_text(people, "inconclusive_rate", estimate)
            row[percent_text(shares["prevalence"])] = f"{estimate:,}" + (
                f" ({limits})" if limits else ""
            )
        table = pl.concat([table, pl.DataFrame([row])], how="diagonal")
    return table


def whole_people(shares: Sequence[float]) -> list[int]:
    """Round numbers of people so that they keep their total: the largest remainders go up."""
    people = [math.floor(share) for share in shares]
    by_remainder = sorted(range(len(shares)), key=lambda cell: people[cell] - shares[cell])
    missing = round(sum(shares)) - sum(people)
    for cell in by_remainder[:missing]:
        people[cell] += 1
    return people


def _read_prevalences(given: float | Iterable[float]) -> list[float]:
    """Return the prevalences, one for each heading."""
    shares = [read_number(share, "prevalence", PROBABILITY) for share in as_list(given)]
    if not shares:
        raise OptionError("`prevalence=` needs at least one number, such as 0.02")
    return list({percent_text(share): share for share in shares}.values())


def _warn_of_too_few_people(scored: pl.DataFrame, rarest: float, per: int) -> None:
    """Warn if `per` people hold no case, or so few errors that a test would look faultless."""
    if 0 < rarest * per < 1:
        warn(f"at {percent_text(rarest)}, {per:,} people hold less than one case: raise `per=`")
        return
    most_errors = [
        pl.coalesce(f"expected_{cell}_{per}_upper", f"expected_{cell}_{per}")
        for cell in ("fn", "fp")
    ]
    is_hidden = pl.any_horizontal(most.is_between(0, 0.5, closed="right") for most in most_errors)
    names = scored.filter(is_hidden)["test"].unique(maintain_order=True)
    if names.len():
        warn(
            f"among {per:,} people, the false negatives or false positives of {listing(names, 5)} "
            "round to 0, though there are some: raise `per=`"
        )


def _warn_of_doubtful_fits(tests: NamedTests) -> None:
    """Warn of pooled tests whose `fit` calls for care, since the table does not show it."""
    for own_name, users_name in tests.about.items():
        if users_name == "fit":
            is_doubtful = pl.col(own_name).cast(pl.String).is_in(_DOUBTFUL_FITS)
            names = collect(tests.frame.filter(is_doubtful))["test"]
            if names.len():
                warn(
                    "a rate is 0 or 1 in every study, or the studies hardly agree: read `fit` "
                    f"before you quote the figures of {listing(names, 10)}"
                )


def _outcome_texts(scored: Mapping[str, Any], per: int) -> dict[str, list[str | None]]:
    """Write one test's four outcomes at one prevalence, under the headings of their columns.

    An outcome is like "19 (18 to 20)", and in a new setting like "15 to 20".
    """
    names = [f"expected_{cell}_{per}" for cell in _OUTCOMES]
    estimates = [scored[name] for name in names]
    counts = [None] * len(names) if None in estimates else whole_people(estimates)
    typical: list[str | None] = []
    predicted = []
    for name, people in zip(names, counts, strict=True):
        if limits := _limits_text(scored, name, people):
            typical.append(f"{people:,} ({limits})")
        else:
            typical.append(None if people is None else f"{people:,}")
        predicted.append(_limits_text(scored, f"{name}_prediction", people))
    heading = percent_text(scored["prevalence"])
    if f"{names[0]}_prediction_lower" not in scored:
        return {heading: typical}
    return {heading: typical, f"{heading} in a new setting": predicted}


def _limits_text(scored: Mapping[str, Any], stem: str, people: int | None) -> str | None:
    """Write a pair of limits in whole people. Rounding must not leave the estimate outside them."""
    if people is None or scored.get(f"{stem}_lower") is None:
        return None
    lower = min(round(scored[f"{stem}_lower"]), people)
    upper = max(round(scored[f"{stem}_upper"]), people)
    return f"{lower:,} to {upper:,}"


def _numbers_of_studies_and_participants(tests: NamedTests) -> dict[str, pl.Expr]:
    """Return the columns that say how much evidence is behind pooled tests, or none for others."""
    studies, cases, controls = (tests.columns[role] for role in ("studies", "cases", "controls"))
    if not (studies and cases and controls):
        return {}
    return {
        "studies": pl.col(studies).cast(pl.Int64),
        "participants": (pl.col(cases) + pl.col(controls)).cast(pl.Int64),
    }
