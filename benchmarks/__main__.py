"""Run the benchmarks, check that the contestants agree, and print time, memory and ratios."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import fresh
from benchmarks.measure import turns
from benchmarks.workloads import WORKLOADS

# A second round starts only if the race has lasted under 60 s, a third under 25 s, and so on.
_ROUND_DEADLINES = (60, 25, 8, 8)
# These measure a whole process, and have no peer.
_SCRIPTS = ("soak", "gil", "billion")
_OTHERS = ("start_up", "first_call", *_SCRIPTS)
# On a disk, a write that only one contestant waits for would decide the race.
_IN_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None
_SCHEMA = pl.Schema(
    {"workload": str, "rows": int, "contestant": str, "seconds": float, "megabytes": int}
)


def _isolated(*arguments: object) -> Iterator[dict[str, Any]]:
    """`turns`, in a process of its own."""
    line = [sys.executable, "-m", "benchmarks.measure", *map(str, arguments)]
    with subprocess.Popen(
        line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        for answer in process.stdout or ():
            yield json.loads(answer)
            print(file=process.stdin, flush=True)
    sys.exit(f"{arguments} failed")


def _race(name: str, rows: int, folder: Path, tiny: bool) -> Iterator[dict[str, Any]]:
    """The contestants take turns, so that a slow spell of the machine falls on all of them."""
    workload = WORKLOADS[name]
    print(f"\n{workload.title}: {rows:,} rows")
    start = turns if tiny else _isolated
    racers = {who: start(name, who, rows, folder) for who in workload.contestants(rows, folder)}
    for racer in racers.values():
        next(racer)
    began = time.perf_counter()
    rounds = [{who: next(racer) for who, racer in racers.items()}]
    for deadline in () if tiny else _ROUND_DEADLINES:
        if time.perf_counter() - began < deadline:
            rounds.append({who: next(racer) for who, racer in racers.items()})
    best = {who: min(turn[who]["seconds"] for turn in rounds) for who in racers}
    ours = next(iter(racers))
    for who, result in rounds[0].items():
        expected = rounds[0][ours]["digest"]
        megabytes = round(result["megabytes"])
        if result["digest"] and not np.allclose(result["digest"], expected, rtol=1e-8, atol=0):
            sys.exit(f"{who} disagrees: {result['digest']} against {expected}")
        figures = f"{1000 * best[who]:>11,.1f} ms{megabytes:>8,} MB{best[who] / best[ours]:>8.2f}×"
        print(f"  {who:<42}{figures}", flush=True)
        yield {
            "workload": workload.title,
            "rows": rows,
            "contestant": who,
            "seconds": best[who],
            "megabytes": megabytes,
        }


def _script(name: str, tiny: bool) -> Iterator[dict[str, Any]]:
    """Run a module of this package in a process of its own, and give the results that it prints."""
    line = [sys.executable, "-m", f"benchmarks.{name}", *(["--tiny"] if tiny else [])]
    print()
    for answer in subprocess.check_output(line, text=True).splitlines():
        result = json.loads(answer)
        figures = f"{1000 * result['seconds']:,.3f} ms, {result['megabytes']:,} MB"
        print(f"{result['workload']}: {result['contestant']}: {figures}")
        yield result


def _run(name: str, options: argparse.Namespace, folder: Path) -> Iterator[dict[str, Any]]:
    """Run one workload at each of its sizes."""
    if name == "start_up":
        yield from fresh.start_up(1 if options.tiny else 15)
    elif name == "first_call":
        sizes = [10] if options.tiny else [10, 10**5, 10**6, 3 * 10**6, 10**7]
        yield from fresh.first_call(sizes, 1 if options.tiny else 3, folder)
    elif name in _SCRIPTS:
        yield from _script(name, options.tiny)
    else:
        asked = options.rows
        if WORKLOADS[name].streams:
            asked = [*asked, *options.streaming_rows]
        for rows in dict.fromkeys(WORKLOADS[name].rows(int(size)) for size in asked):
            yield from _race(name, rows, folder, options.tiny)


def _save(results: list[dict[str, Any]], path: Path) -> None:
    """Write one workload's results to a file, in place of any that it has for that workload."""
    new = pl.DataFrame(results, schema=_SCHEMA).with_columns(pl.col("seconds").round_sig_figs(3))
    old = pl.read_csv(path, schema=_SCHEMA) if path.exists() else new.clear()
    order = pl.concat([old, new]).select("workload").unique(maintain_order=True)
    merged = pl.concat([old.join(new, on="workload", how="anti", maintain_order="left"), new])
    order.join(merged, on="workload", maintain_order="left_right").write_csv(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"any of: {', '.join([*WORKLOADS, *_OTHERS])}")
    parser.add_argument("--rows", type=float, nargs="+", default=[1e7])
    parser.add_argument(
        "--streaming-rows",
        type=float,
        nargs="*",
        default=[1e8],
        help="further sizes for the jobs that stream",
    )
    parser.add_argument(
        "--tiny", action="store_true", help="only check that everything runs and agrees"
    )
    parser.add_argument(
        "--save",
        type=Path,
        metavar="FILE.csv",
        help="keep the results here; those of workloads that are not run stay as they are",
    )
    options = parser.parse_args()
    if unknown := set(options.only) - {*WORKLOADS, *_OTHERS}:
        parser.error(f"no such workload: {', '.join(unknown)}")
    if options.tiny:
        options.rows = [2000]
        options.streaming_rows = []
    print("Best of up to 5 turns. Ratios are to the first line: above 1 is slower.")
    for name in options.only or [*WORKLOADS, *_OTHERS]:
        # The folder may be in memory, so each workload's files are removed when it ends.
        with tempfile.TemporaryDirectory(dir=_IN_MEMORY) as folder:
            results = list(_run(name, options, Path(folder)))
        if options.save:
            _save(results, options.save)


if __name__ == "__main__":
    main()
