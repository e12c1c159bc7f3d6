"""What is paid once in a process: importing, and the first call."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks import synthetic
from benchmarks.formulas import PANEL

_ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


def start_up(repeats: int) -> Iterator[dict[str, Any]]:
    """Whole processes, with compiled bytecode as after any install."""
    clock = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
    lines = {
        "import polars_prevalence, after Polars": [
            "-c",
            "import polars; " + clock.format("polars_prevalence"),
        ],
        "import polars": ["-c", clock.format("polars")],
        "polars-prevalence --help": ["-m", "polars_prevalence", "--help"],
    }
    print("\nStart-up")
    for name, line in lines.items():
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            printed = subprocess.check_output([sys.executable, *line], env=_ENVIRONMENT)
            times.append(float(printed) if line[0] == "-c" else time.perf_counter() - start)
        print(f"  {name:<40}{1000 * min(times):>8.0f} ms")
        yield {"workload": "Start-up", "rows": 0, "contestant": name, "seconds": min(times)}


_FIRST_CALL = """
import sys, time, polars as pl, polars_prevalence as pp
frame = pl.read_parquet(sys.argv[1])
pp.Config(backend=sys.argv[2])
start = time.perf_counter()
pp.score(frame, sys.argv[3:] or None, prevalence=0.01, confidence=None if sys.argv[3:] else 0.95)
print(time.perf_counter() - start)
"""


def first_call(sizes: Sequence[int], repeats: int, folder: Path) -> Iterator[dict[str, Any]]:
    """One `pp.score` in a new process, with what it imports and compiles."""
    for title, metrics in (("eight metrics", PANEL), ("the default panel with limits", [])):
        for rows in sizes:
            path = synthetic.saved(synthetic.counts, rows, folder, ".parquet")
            times: dict[str, list[float]] = {"auto": [], "native": [], "fused": []}
            backends = list(times)
            for repeat in range(repeats):
                for backend in backends[repeat % 3 :] + backends[: repeat % 3]:  # each goes first
                    line = [sys.executable, "-c", _FIRST_CALL, str(path), backend, *metrics]
                    times[backend].append(float(subprocess.check_output(line, env=_ENVIRONMENT)))
            print(
                f"First call, {title}: {rows:,} rows",
                {k: round(min(v), 4) for k, v in times.items()},
            )
            for backend, seconds in times.items():
                yield {
                    "workload": f"First call, {title}",
                    "rows": rows,
                    "contestant": backend,
                    "seconds": min(seconds),
                }
