"""The comparison of a covariate's values, in words and figures for a report's readers."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._errors import percent_text
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._report.contents import CAUTION_OF_FIT
from polars_prevalence._studies.comparisons import COMPARISONS, P_VALUES
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._tables.roles import RATES

_Row: TypeAlias = dict[str, Any]
"""A row of the result of `pool`, with its `name`."""

_ADJECTIVES = {"sensitivity": "sensitive", "specificity": "specific"}


class Finding(NamedTuple):
    """The parts of a sentence that says which of two tests has the higher rate."""

    better: str
    claim: str  # such as "is more sensitive than"
    worse: str
    rates: str  # such as "92.6% against 70.4%"
    certainty: str  # a sentence of its own


class Comparison(NamedTuple):
    """The comparison of the covariate's values within one `by` group, as text."""

    rows: list[int]  # the group's rows of the pooled table, counted from 1
    findings: list[Finding]
    cautions: list[str]
    lines: list[tuple[str, ...]]  # for each row: its name, relative sensitivity and specificity
    p_values: list[str]  # for both rates, for sensitivity and for specificity


def compare_levels(
    pooled: pl.DataFrame, by: list[str], labels: list[pl.Expr], options: PoolOptions
) -> list[Comparison]:
    """Return the comparison within each `by` group that has more than one row."""
    texts = [label.cast(pl.String).fill_null("(missing)") for label in labels]
    table = pooled.select(
        pl.col(*RATES, *COMPARISONS, "fit"),
        row=pl.int_range(1, pl.len() + 1),
        name=pl.concat_str(texts, separator=", "),
        group=pl.struct(map(column, by)).rle_id() if by else pl.lit(0),
    )
    comparisons = []
    for group in table.partition_by("group"):
        reference, *others = group.iter_rows(named=True)
        if not others:
            continue
        lines: list[tuple[str, ...]] = [(reference["name"], "The reference", "The reference")]
        findings = []
        for row in others:
            lines.append((row["name"], *(_ratio_text(row, f"relative_{rate}") for rate in RATES)))
            for rate in RATES:
                if row[rate] is not None and reference[rate] is not None:
                    findings.append(_finding(row, reference, rate, len(others), options.confidence))
        p_values = [_p_value_text(reference[name]) for name in P_VALUES]
        cautions = _cautions(reference, others, options)
        comparisons.append(Comparison(group["row"].to_list(), findings, cautions, lines, p_values))
    return comparisons


def _finding(row: _Row, reference: _Row, rate: str, rivals: int, confidence: float) -> Finding:
    """Say whether a row or its reference has the higher rate, and how sure that is."""
    better, worse = sorted([row, reference], key=lambda test: test[rate], reverse=True)
    lower, upper = row[f"relative_{rate}_lower"], row[f"relative_{rate}_upper"]
    p_value = row[f"p_value_{rate}"]
    level = percent_text(confidence)
    claim = f"may be more {_ADJECTIVES[rate]} than"
    if better[rate] - worse[rate] < 1e-6:
        claim = f"looks as {_ADJECTIVES[rate]} as"
        certainty = "That does not show that they are equal."
    elif lower is None or upper is None:
        certainty = "There are too few studies to say how sure that is."
    else:
        by_limits = not lower <= 1 <= upper
        by_p_value = by_limits if p_value is None else p_value < 1 - confidence
        if by_limits and by_p_value:
            claim = f"is more {_ADJECTIVES[rate]} than"
            certainty = f"With {level} confidence, that is more than chance explains."
        elif by_limits or (by_p_value and rivals == 1):  # else another rival may explain p
            certainty = "That is borderline: the confidence interval and the p-value disagree."
        else:
            certainty = "Chance could explain the difference."
    return Finding(
        better["name"], claim, worse["name"], _rates_text(better[rate], worse[rate]), certainty
    )


def _cautions(reference: _Row, others: list[_Row], options: PoolOptions) -> list[str]:
    """Return the reasons to doubt a comparison that its rows show."""
    cautions = []
    for fit, caution in CAUTION_OF_FIT.items():
        names = [f"“{row['name']}”" for row in (reference, *others) if row["fit"] == fit]
        if caution and names:
            cautions.append(f"For {' and '.join(names)}, {caution}.")
    indirect = [f"“{row['name']}”" for row in others if not row["head_to_head"]]
    if indirect:
        reason = "Each result is taken to be from a separate study"
        if options.study is not None:
            reason = f"No study compares {' or '.join(indirect)} with “{reference['name']}”"
        cautions.append(f"{reason}, so a difference may come from the patients or the settings.")
    return cautions


def _rates_text(*rates: float) -> str:
    """Write "92.6% against 70.4%", with more decimals if they would look equal, or 0 or 100%."""
    values = {0, 1, *rates}
    for decimals in range(1, 5):
        if len({f"{value:.{decimals}%}" for value in values}) == len(values):
            break
    else:
        decimals = 1
    return " against ".join(f"{rate:.{decimals}%}" for rate in rates)


def _ratio_text(row: _Row, name: str) -> str:
    """Write a ratio like "0.87 (0.80 to 0.95)", with more decimals if a limit would look like 1."""
    estimate = row[name]
    limits = [row[f"{name}_lower"], row[f"{name}_upper"]]
    if estimate is None:
        return "–"
    if None in limits:
        return f"{estimate:.2f}"
    decimals = 2
    while decimals < 6 and any(round(limit, decimals) == 1 for limit in limits):
        decimals += 1
    lower, upper = (f"{limit:,.{decimals}f}" for limit in limits)
    return f"{estimate:.{decimals}f} ({lower} to {upper})"


def _p_value_text(p_value: float | None) -> str:
    """Write a p-value to two significant digits, as in "p = 0.00021"."""
    if p_value is None:
        return "no test is possible"
    if p_value < 0.0001:
        return "p < 0.0001"
    return f"p = {p_value:.2g}"
