"""Time one contestant. It runs in a process of its own, so that its peak memory is its own."""

from __future__ import annotations

import contextlib
import json
import logging
import resource
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.workloads import WORKLOADS

_SHORTEST_TURN = 0.1  # seconds
_LONG_RUN = 2.5  # seconds
_COLD_SHARE = 0.3  # of a run's time, spent in the operating system


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    with contextlib.suppress(OSError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # in bytes on macOS


def _digest(result: Any, names: list[str]) -> list[float]:
    """Numbers that agree if the results do, in any row order."""
    if result is None or not names:
        return []
    if isinstance(result, Path):
        frame = pl.scan_parquet(result)
    elif isinstance(result, list | tuple | np.ndarray):
        frame = pl.LazyFrame(dict(zip(names, map(np.asarray, result), strict=True)))
    else:
        frame = pl.DataFrame(result).lazy()
    values = [pl.col(name).cast(pl.Float64) for name in names]
    moments = [
        m for v in values for m in (v.count(), v.min(), v.max(), v.sum(), (v * values[0]).sum())
    ]
    row = frame.select(m.alias(str(n)) for n, m in enumerate(moments)).collect(engine="streaming")
    return list(row.row(0))


def _needs_another_run(times: list[float], last_in_system: float) -> bool:
    """Whether a turn goes on, given its runs so far and the system time of the last.

    The first run pays for memory that was given back while the contestant waited. A virtual machine
    may have passed that on to its host, and then the run can take five times as long, all of it
    system time. So a long run counts alone only if little of it was spent there.
    """
    if sum(times) < _SHORTEST_TURN:
        return True
    looks_cold = last_in_system > _COLD_SHARE * times[-1]
    if len(times) == 1:
        return looks_cold or times[0] < _LONG_RUN
    return looks_cold and len(times) == 2


def turns(workload: str, contestant: str, rows: int, folder: Path) -> Iterator[dict[str, Any]]:
    """Prepare, and then give one turn at a time. The first also has the memory and the digest."""
    logging.disable(logging.WARNING)  # the notes on what a file reader detected
    entry = WORKLOADS[workload]
    run = entry.contestants(rows, folder)[contestant]()
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # forget the peak that preparing reached
    yield {}
    first: dict[str, Any] = {}
    while True:
        times: list[float] = []
        in_system = 0.0
        while _needs_another_run(times, in_system):
            system_before = resource.getrusage(resource.RUSAGE_SELF).ru_stime
            start = time.perf_counter()
            result = run()
            times.append(time.perf_counter() - start)
            in_system = resource.getrusage(resource.RUSAGE_SELF).ru_stime - system_before
            first = first or {
                "megabytes": peak_megabytes(),
                "digest": _digest(result, entry.compared),
            }
            del result
        yield {**first, "seconds": min(times)}


if __name__ == "__main__":
    for turn in turns(sys.argv[1], sys.argv[2], int(sys.argv[3]), Path(sys.argv[4])):
        print(json.dumps(turn), flush=True)
        if not sys.stdin.readline():
            break
