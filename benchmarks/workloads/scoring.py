"""Tables of tests in memory."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import polars_prevalence as pp
from benchmarks import formulas, synthetic
from benchmarks.coverage import own_metrics
from benchmarks.formulas import PANEL
from benchmarks.workloads.contest import (
    CELLS,
    LIMIT,
    Contestants,
    Timed,
    arrays,
    duck,
    given,
    on,
    on_both,
    workload,
)


def by_hand(*inputs: pl.Expr) -> list[pl.Expr]:
    """Write the eight metrics in plain Polars, from the two rates and the prevalence."""
    forms = formulas.closed(inputs[0], inputs[1], inputs[2], pl.Expr.sqrt)
    return [form.alias(name) for name, form in zip(PANEL, forms, strict=True)]


def compiled(frame: pl.DataFrame) -> Timed:
    """Compile the Numba loop for a frame of rates or of counts, by running it on a few rows."""
    loop = formulas.fused(from_counts=frame.width == len(CELLS))
    columns = arrays(frame)
    loop(*(column[:8] for column in columns))
    return lambda: loop(*columns)


def in_pandas(frame: Any) -> Any:
    """Append the eight metrics to a pandas frame of rates."""
    metrics = formulas.closed(frame["sensitivity"], frame["specificity"], frame["prevalence"])
    return frame.assign(**dict(zip(PANEL, metrics, strict=True)))


def _from_rates(frame: pl.DataFrame) -> Contestants:
    test = pp.rates().at("prevalence")
    theirs = by_hand(*map(pl.col, frame.columns))

    def ours() -> list[pl.Expr]:
        return [getattr(test, name)() for name in PANEL]

    runs = {
        "lazy, streaming": lambda e: frame.lazy().select(e).collect(engine="streaming"),
        "lazy, in memory": lambda e: frame.lazy().select(e).collect(engine="in-memory"),
        "eager": frame.select,
    }
    return {
        **on_both("pp.score", lambda: pp.score(frame, PANEL)),
        **{
            f"pp expressions, {backend}, {mode}": on(backend, given(ours, run))
            for backend in ("fused", "native")
            for mode, run in runs.items()
        },
        "NumPy, the paper's formulas": given(
            lambda: arrays(frame), lambda x: formulas.as_printed(*x)
        ),
        "NumPy, closed forms": given(lambda: arrays(frame), lambda x: formulas.closed(*x)),
        "pandas": given(frame.to_pandas, in_pandas),
        "Polars by hand, lazy": lambda: (
            lambda: frame.lazy().select(theirs).collect(engine="streaming")
        ),
        "DuckDB": lambda: duck(lambda: f"SELECT {formulas.sql()} FROM t", t=frame),
        f"{LIMIT}hand-written Numba loop": lambda: compiled(frame),
    }


@workload("Eight metrics from rates", PANEL)
def panel(rows: int, _: Path) -> Contestants:
    return _from_rates(synthetic.rates(rows))


@workload("Eight metrics, one call on ten rows", PANEL, rows=lambda _: 10)
def ten_rows(rows: int, _: Path) -> Contestants:
    everyone = _from_rates(synthetic.rates(rows))
    names = ("pp.score", "NumPy, closed forms", "pandas", "Polars by hand, lazy", "DuckDB")
    return {name: everyone[name] for name in names}


@workload("Eight metrics in a lazy chain, at default settings", PANEL)
def lazy_chain(rows: int, _: Path) -> Contestants:
    frame = synthetic.rates(rows).lazy()
    test = pp.rates().at("prevalence")
    queries = {
        "pp.score": pp.score(frame, PANEL),
        "pp metrics": frame.with_columns(test.metrics(PANEL)).unnest("metrics"),
        "pp metrics, with struct.unnest": frame.with_columns(test.metrics(PANEL).struct.unnest()),
        "pp, separate expressions": frame.with_columns(getattr(test, name)() for name in PANEL),
        "Polars by hand": frame.with_columns(by_hand(*map(pl.col, frame.collect_schema()))),
    }
    return {name: given(query.lazy, pl.LazyFrame.collect) for name, query in queries.items()}


@workload("Eight metrics in an eager chain, at default settings", PANEL)
def eager_chain(rows: int, _: Path) -> Contestants:
    frame = synthetic.rates(rows)
    test = pp.rates().at("prevalence")
    runs: dict[str, Timed] = {
        "pp metrics": lambda: frame.with_columns(test.metrics(PANEL)).unnest("metrics"),
        "pp metrics, with struct.unnest": lambda: frame.with_columns(
            test.metrics(PANEL).struct.unnest()
        ),
        "pp, separate expressions": lambda: frame.with_columns(
            getattr(test, name)() for name in PANEL
        ),
        "Polars by hand": lambda: frame.with_columns(by_hand(*map(pl.col, frame.columns))),
    }
    return {name: given(lambda: None, lambda _, run=run: run()) for name, run in runs.items()}  # type: ignore[misc]


@workload("Five metrics of your own", ["ppv", "f1", "mcc", "phi_e", "dor"])
def own(rows: int, _: Path) -> Contestants:
    frame = synthetic.rates(rows)
    mine = [pp.metric(function) for function in own_metrics.REWRITTEN]
    return {
        "pp.score, your own": lambda: lambda: pp.score(frame, mine),
        "pp.score, built in": lambda: lambda: pp.score(frame, list(map(repr, mine))),
    }


@workload("PPV in windows of five rows", ["ppv"], rows=lambda rows: rows // 100)
def windows(rows: int, _: Path) -> Contestants:
    frame = synthetic.rates(rows).with_columns(group=pl.int_range(rows) // 5)
    test = pp.rates().at(pl.col("prevalence").first())
    return {
        f"pp expression, {backend}": on(
            backend, lambda: lambda: frame.select(test.ppv().over("group"))
        )
        for backend in ("native", "fused")
    }


@workload("Eight metrics from counts", PANEL)
def panel_from_counts(rows: int, _: Path) -> Contestants:
    frame = synthetic.counts(rows)
    staged = dict(zip("abp", formulas.rates_of(*map(pl.col, CELLS)), strict=True))
    theirs = frame.lazy().select(**staged).select(by_hand(*map(pl.col, staged)))
    rates = "SELECT tp / (tp + fn) a, tn / (fp + tn) b, (tp + fn) / (tp + fp + fn + tn) p FROM t"
    return {
        **on_both("pp.score", lambda: pp.score(frame, PANEL)),
        "NumPy, the paper's formulas": given(
            lambda: arrays(frame), lambda x: formulas.as_printed(*formulas.rates_of(*x))
        ),
        "NumPy, closed forms": given(
            lambda: arrays(frame), lambda x: formulas.closed(*formulas.rates_of(*x))
        ),
        "Polars by hand, lazy": lambda: lambda: theirs.collect(engine="streaming"),
        "DuckDB": lambda: duck(
            lambda: f"SELECT {formulas.sql('a', 'b', 'p')} FROM ({rates})", t=frame
        ),
        f"{LIMIT}hand-written Numba loop": lambda: compiled(frame),
    }


@workload("PPV alone", ["ppv"])
def ppv(rows: int, _: Path) -> Contestants:
    frame = synthetic.rates(rows)

    def formula(a: Any, b: Any, p: Any) -> Any:
        tp = a * p
        return tp / (tp + (1 - b) * (1 - p))

    theirs = frame.lazy().select(ppv=formula(*map(pl.col, frame.columns)))
    query = "SELECT a * p / (a * p + (1 - b) * (1 - p)) AS ppv FROM t AS t(a, b, p)"
    return {
        **on_both("pp.score", lambda: pp.score(frame, ["ppv"])),
        "NumPy": given(lambda: arrays(frame), lambda x: [formula(*x)]),
        "Polars by hand, lazy": lambda: lambda: theirs.collect(engine="streaming"),
        "DuckDB": lambda: duck(lambda: query, t=frame),
    }


@workload("Tests crossed with 100 scenarios", PANEL)
def scenarios(rows: int, _: Path) -> Contestants:
    tests = synthetic.rates(rows // 100).drop("prevalence")
    where = synthetic.rates(100).select("prevalence")
    crossed = tests.lazy().join(where.lazy(), how="cross", maintain_order="left_right")
    theirs = crossed.with_columns(by_hand(*map(pl.col, (*tests.columns, "prevalence"))))

    def broadcast(columns: list[Any]) -> list[Any]:
        sensitivity, specificity, prevalence = columns
        inputs = (sensitivity[:, None], specificity[:, None], prevalence)
        # The result has the inputs in each row too, as every other contestant's does.
        grids = np.broadcast_arrays(*inputs, *formulas.closed(*inputs))
        flat = [np.ravel(grid) for grid in grids]
        return flat[len(inputs) :]

    return {
        **on_both("pp.score", lambda: pp.score(tests, PANEL, prevalence=where)),
        "NumPy, broadcast": given(lambda: arrays(tests) + arrays(where), broadcast),
        "Polars by hand, lazy": lambda: lambda: theirs.collect(engine="streaming"),
        "DuckDB": lambda: duck(lambda: f"SELECT *, {formulas.sql()} FROM t, s", t=tests, s=where),
    }


def _proportions(frame: pl.DataFrame, method: Any, theirs: str) -> Contestants:
    def statsmodels() -> Timed:
        from statsmodels.stats.proportion import proportion_confint

        hits = frame["tp"].to_numpy()
        trials = (frame["tp"] + frame["fn"]).to_numpy()
        return lambda: proportion_confint(hits, trials, method=theirs)

    return {
        **on_both(
            "pp.score", lambda: pp.score(frame, ["sensitivity"], confidence=0.95, method=method)
        ),
        "statsmodels": statsmodels,
    }


_LIMITS = ["sensitivity_lower", "sensitivity_upper"]


@workload("Wilson limits", _LIMITS)
def wilson(rows: int, _: Path) -> Contestants:
    return _proportions(synthetic.counts(rows), "wilson", "wilson")


@workload("Exact limits, counts up to 200", _LIMITS, rows=lambda rows: rows // 10)
def exact(rows: int, _: Path) -> Contestants:
    return _proportions(synthetic.counts(rows), "exact", "beta")


@workload("Exact limits, counts up to 100,000", _LIMITS, rows=lambda rows: rows // 10)
def exact_distinct(rows: int, _: Path) -> Contestants:
    return _proportions(synthetic.counts(rows, most=100_000), "exact", "beta")


@workload("The default panel with limits", ["ppv", "mcc"])
def limits(rows: int, _: Path) -> Contestants:
    frame = synthetic.counts(rows)
    return on_both("pp.score", lambda: pp.score(frame, prevalence=0.01, confidence=0.95))
