"""A tally of a billion rows that are generated in a stream, and the error of a tally's AUC."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source
from scipy.special import expit, ndtr

import polars_prevalence as pp
from benchmarks import synthetic
from benchmarks.measure import peak_megabytes
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._classifiers.tally import Tally, rounding_bounds

_BATCH = 250_000
_OF_TALLY = pp.ranking("y", "score", weight="rows", frequency=True).roc_auc()


def _stream(rows: int) -> pl.LazyFrame:
    def batches(*_: object) -> Iterator[pl.DataFrame]:
        generator = np.random.default_rng(0)
        for start in range(0, rows, _BATCH):
            y = generator.random(min(_BATCH, rows - start)) < 0.3
            yield pl.DataFrame({"y": y, "score": generator.standard_normal(len(y)) + 1.5 * y})

    return register_io_source(batches, schema={"y": pl.Boolean, "score": pl.Float64})


def error_table(rows: int = 4_000_000) -> str:
    """Return, for three kinds of score, how far a tally moves the AUC and how far it could."""
    margins = synthetic.predictions(rows)
    kinds = {"Margins": margins["score"], "Probabilities": expit(margins["score"])}
    kinds["Saturated probabilities"] = expit(6 * margins["score"])
    job = Tally(Predictions(truth="y", score=["score"]), 8)
    lines = ["| Scores | Rows of the tally | Error of the AUC | Its bound |", "|---" * 4 + "|"]
    for kind, scores in kinds.items():
        frame = margins.with_columns(score=scores)
        counts = pp.tally(frame, "y", "score")
        error = (
            counts.select(_OF_TALLY).item()
            - frame.select(pp.ranking("y", "score").roc_auc()).item()
        )
        bound = rounding_bounds(job.reduce(frame.lazy()), [])["bound"].item()
        lines.append(f"| {kind} | {counts.height:,} | {abs(error):.1g} | {bound:.1g} |")
    return "\n".join(lines)


def main() -> None:
    rows = 2000 if "--tiny" in sys.argv else 10**9
    start = time.perf_counter()
    auc = pp.tally(_stream(rows), "y", "score").select(_OF_TALLY).item()
    seconds = time.perf_counter() - start
    if abs(auc - ndtr(1.5 / 2**0.5)) > 3 / rows**0.5:
        sys.exit(f"the AUC of {auc} is not that of the generator")
    workload = "The AUC of a tally, with the time to generate its rows"
    figures = {"seconds": seconds, "megabytes": round(peak_megabytes())}
    print(json.dumps({"workload": workload, "rows": rows, "contestant": "pp.tally", **figures}))


if __name__ == "__main__":
    main()
