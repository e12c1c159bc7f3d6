"""An audit of a synthetic judge, beside ppi_py.

It needs the package `ppi-python`, from the `bench` extra.
"""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np
import polars as pl

import polars_prevalence as pp

_ROWS = 20_000
_LABELLED = 300
# The judge's sensitivity and specificity, and the true prevalence.
_JUDGES = ((0.92, 0.7, 0.7), (0.95, 0.9, 0.7), (0.9, 0.9, 0.3), (0.8, 0.8, 0.5), (0.9, 0.95, 0.1))


def _our_limits(truths: Any, verdicts: Any, *, audit: bool) -> Any:
    """Return the prevalence's two limits for each draw, which is a line of the two arrays."""
    draws = pl.DataFrame({"truth": truths, "judge": verdicts}).with_row_index("draw")
    is_labelled = pl.int_range(pl.len()) % _ROWS < _LABELLED
    rows = draws.explode("truth", "judge").with_columns(truth=pl.when(is_labelled).then("truth"))
    found = pp.evaluate(
        rows if audit else rows.drop_nulls("truth"),
        "truth",
        predicted="judge",
        by="draw",
        audit=audit,
        metrics="prevalence",
        confidence=0.95,
    )
    return found.select("prevalence_lower", "prevalence_upper").to_numpy()


def _their_limits(truths: Any, verdicts: Any) -> Any:
    """Return the same from ppi_py, which tunes how far it trusts the judge (PPI++)."""
    ppi_py = importlib.import_module("ppi_py")
    limits = [
        ppi_py.ppi_mean_ci(truth[:_LABELLED], judge[:_LABELLED], judge[_LABELLED:], alpha=0.05)
        for truth, judge in zip(truths.astype(float), verdicts.astype(float), strict=True)
    ]
    return np.reshape(limits, (-1, 2))


def judge_table(replicates: int = 400) -> str:
    """Compare the mean width and the coverage of three intervals for the prevalence."""
    random = np.random.default_rng(23)
    lines = [
        "| Judge's sensitivity, specificity | Prevalence | Labels alone | `audit` | ppi_py "
        "| Width of `audit` over ppi_py's |",
        "|---|---|---|---|---|---|",
    ]
    for sensitivity, specificity, prevalence in _JUDGES:
        truths = random.random((replicates, _ROWS)) < prevalence
        verdicts = random.random(truths.shape) < np.where(truths, sensitivity, 1 - specificity)
        contestants = {
            "labels": _our_limits(truths, verdicts, audit=False),
            "audit": _our_limits(truths, verdicts, audit=True),
            "ppi_py": _their_limits(truths, verdicts),
        }
        widths = {}
        figures = [f"{sensitivity}, {specificity}", f"{prevalence:.0%}"]
        for name, limits in contestants.items():
            lower, upper = limits.T
            widths[name] = np.mean(upper - lower)
            coverage = np.mean((lower <= prevalence) & (prevalence <= upper))
            figures.append(f"{widths[name]:.3f} ({coverage:.0%})")
        figures.append(f"{widths['audit'] / widths['ppi_py']:.2f}")
        lines.append(f"| {' | '.join(figures)} |")
    return "\n".join(lines)
