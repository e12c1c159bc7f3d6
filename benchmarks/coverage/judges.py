"""An audit of a synthetic judge, beside ppi_py.

It needs the package `ppi-python`, which nothing else does.
"""

from __future__ import annotations

import importlib

import numpy as np
import polars as pl

import polars_prevalence as pp


def judge_table(replicates: int = 200) -> str:
    """Compare the prevalence's interval with ppi_py's, for 300 random labels in 20,000 rows."""
    ppi_py = importlib.import_module("ppi_py")
    random = np.random.default_rng(23)
    labelled = np.arange(20_000) < 300
    ours = pp.audit("truth", "judge").interval("prevalence")
    alone = pp.labels("truth", "judge").interval("prevalence")
    lines = [
        "| Judge | Prevalence | Labels alone | `audit` | ppi_py | `audit` over ppi_py |",
        "|---|---|---|---|---|---|",
    ]
    for a, b, p in ((0.92, 0.7, 0.7), (0.95, 0.9, 0.7), (0.9, 0.9, 0.3), (0.8, 0.8, 0.5)):
        truths = (random.random((replicates, len(labelled))) < p).astype(float)
        judged = (random.random(truths.shape) < np.where(truths, a, 1 - b)).astype(float)
        columns = {
            "draw": np.repeat(np.arange(replicates), len(labelled)),
            "truth": np.where(labelled, truths, np.nan).ravel(),
            "judge": judged.ravel(),
        }
        rows = pl.DataFrame(columns, nan_to_null=True).cast(pl.Int32)
        found = rows.group_by("draw").agg(alone=alone, ours=ours)
        limits = [found[name].struct.unnest().drop("estimate") for name in ("alone", "ours")]
        theirs = [
            np.ravel(ppi_py.ppi_mean_ci(truth[labelled], judge[labelled], judge[~labelled], 0.05))
            for truth, judge in zip(truths, judged, strict=True)
        ]
        lower, upper = np.moveaxis(np.array([*(each.to_numpy() for each in limits), theirs]), 2, 0)
        widths = (upper - lower).mean(axis=1)
        covered = ((lower <= p) & (p <= upper)).mean(axis=1)
        figures = " | ".join(f"{w:.3f} ({c:.0%})" for w, c in zip(widths, covered, strict=True))
        lines.append(f"| {a}, {b} | {p:.0%} | {figures} | {widths[1] / widths[2]:.3f} |")
    return "\n".join(lines)
