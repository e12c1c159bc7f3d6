"""How much of a fused batch's time holds the GIL, on the streaming engine.

Only the compiled loop runs without it. A batch is our function, and Polars' work to call it. That
work is timed with a function that does nothing, and is all counted as holding the GIL, although
some of it is handing the batch to a thread. So the share is an upper bound.
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import polars as pl
import psutil

import polars_prevalence as pp
from benchmarks import synthetic
from benchmarks.formulas import PANEL
from polars_prevalence._graph import fused, kernel

_REPEATS = 5
_in_function: list[float] = []  # the CPU seconds of each call
_in_loop: list[float] = []


def _timed(function: Callable[..., Any], times: list[float]) -> Callable[..., Any]:
    def timed(*arguments: Any, **keywords: Any) -> Any:
        start = time.thread_time()
        result = function(*arguments, **keywords)
        times.append(time.thread_time() - start)
        return result

    return timed


def _polars_part(frame: pl.DataFrame, expressions: int) -> float:
    """The CPU seconds of a query whose Python functions do nothing."""
    calls = [
        pl.map_batches(
            frame.columns, lambda inputs, **_: inputs[0], frame.dtypes[0], is_elementwise=True
        ).alias(str(number))
        for number in range(expressions)
    ]
    times = []
    for _ in range(_REPEATS):
        start = time.process_time()
        frame.lazy().select(calls).collect(engine="streaming")
        times.append(time.process_time() - start)
    return min(times)


def _measure(what: str, frame: pl.DataFrame, exprs: list[pl.Expr]) -> Iterator[dict[str, Any]]:
    runs = []
    for _ in range(_REPEATS):
        _in_function.clear()
        _in_loop.clear()
        frame.lazy().select(exprs).collect(engine="streaming")
        runs.append((sum(_in_function), sum(_in_loop)))
    in_function, in_loop = min(runs)
    whole = in_function + _polars_part(frame, len(exprs))
    parts = {"pp, the whole batch": whole, "pp, holding the GIL": whole - in_loop}
    for name, seconds in parts.items():
        yield {
            "workload": f"The CPU time of a fused batch: {what}",
            "rows": frame.height,
            "contestant": name,
            "seconds": seconds / len(_in_function),
            "megabytes": round(psutil.Process().memory_info().rss / 2**20),
        }


def main() -> None:
    rows = 2000 if "--tiny" in sys.argv else 10**7
    pp.Config(backend="fused")
    test = pp.rates().at("prevalence")
    rates = synthetic.rates(rows)
    queries = {
        "one of eight expressions": (rates, [getattr(test, name)() for name in PANEL]),
        "eight metrics in one": (rates, [test.metrics(PANEL)]),
        "the default panel with limits": (
            synthetic.counts(rows),
            [pp.counts().at(0.01).metrics(confidence=0.95)],
        ),
    }
    compiled = kernel._compiled
    call = fused._BatchFunction.__call__
    with (
        mock.patch.object(kernel, "_compiled", lambda text: _timed(compiled(text), _in_loop)),
        mock.patch.object(fused._BatchFunction, "__call__", _timed(call, _in_function)),
    ):
        for what, (frame, exprs) in queries.items():
            for result in _measure(what, frame, exprs):
                print(json.dumps(result))


if __name__ == "__main__":
    main()
