"""The compiled loop: its code, its `exp` and `log`, its cache, and how often it is called."""

import gc
import math
import weakref

import mpmath
import numpy as np
import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._graph import fused, kernel
from polars_prevalence._graph.program import write_program
from polars_prevalence._graph.terms import from_column


def test_no_column_name_or_number_is_written_into_the_code():
    def text(name, prevalence):
        frame = pl.LazyFrame({name: [0.9], "spec": [0.8]})
        asked = ScoreRequest(columns={"sensitivity": name}, prevalence=prevalence)
        return write_program(list(plan_scores(frame, asked).terms.values())).text

    assert text('x") ret void; %', 0.013) == text("plain", 0.27)


def test_kernels_are_cached_within_a_bound_and_outlive_the_cache():
    frame = pl.LazyFrame({"sens": [0.9], "spec": [0.95]})
    with pp.Config(backend="fused"):
        first = pp.score(frame, "ppv", prevalence=0.01)
        first.collect()
        before = kernel._compiled.cache_info()
        pp.score(frame, "ppv", prevalence=0.02).collect()
    assert kernel._compiled.cache_info().misses == before.misses
    assert before.maxsize <= 256
    kernel._compiled.cache_clear()
    gc.collect()
    assert first.collect()["ppv"].item() == pytest.approx(2 / 13)


def compiled(function, values):
    term = getattr(from_column("x"), function)()
    return pl.DataFrame({"x": values}, {"x": pl.Float64}).select(fused.to_expr(term, "y"))["y"]


_RANDOM = np.random.default_rng(0)
_TINY = _RANDOM.choice([-1, 1], 500) * 10 ** _RANDOM.uniform(-17, 0, 500)


@pytest.mark.parametrize(
    ("function", "values"),
    [
        ("exp", [*_RANDOM.uniform(-745, 709.7, 1500), *_RANDOM.uniform(-2, 2, 1500), *_TINY]),
        (
            "log",
            [*10 ** _RANDOM.uniform(-323, 308, 1500), *_RANDOM.uniform(0, 3, 1500), *1 + _TINY],
        ),
    ],
)
def test_exp_and_log_are_within_a_unit_in_the_last_place(function, values):
    with mpmath.workdps(40):
        for x, found in zip(values, compiled(function, values), strict=True):
            exact = getattr(mpmath, function)(mpmath.mpf(float(x)))
            assert abs(found - exact) < math.ulp(float(exact)), x


def test_exp_and_log_at_the_edges():
    inf = math.inf
    exps = {0: 1, -inf: 0, -746: 0, -745: 5e-324, 710: inf, 1e300: inf, inf: inf, None: None}
    logs = {1: 0, 0: -inf, inf: inf, -1: None, -inf: None, math.nan: None, None: None}
    assert compiled("exp", list(exps)).to_list() == list(exps.values())
    assert compiled("log", list(logs)).to_list() == list(logs.values())
    assert compiled("log", [-0.0]).item() == -inf


def test_a_fused_expression_is_freed_with_its_last_reference(monkeypatch):
    functions = weakref.WeakSet()
    call = fused._BatchFunction.__call__

    def noting(self, *arguments, **keywords):
        functions.add(self)
        return call(self, *arguments, **keywords)

    monkeypatch.setattr(fused._BatchFunction, "__call__", noting)
    with pp.Config(backend="fused"):
        ppv = pp.rates("x", "x").at(np.array([0.1])).ppv()
    pl.select(x=0.9).select(ppv)
    assert len(functions) == 1
    del ppv
    gc.collect()
    assert len(functions) == 0


def test_the_loop_is_called_once_for_all_the_groups_of_a_window(monkeypatch):
    calls = []
    call = kernel.Kernel.__call__
    monkeypatch.setattr(kernel.Kernel, "__call__", lambda *x: calls.append(1) or call(*x))
    frame = pl.select(g=pl.int_range(900) // 3, a=0.9, p=pl.int_range(900) / 1000)
    with pp.Config(backend="fused"):
        ppv = pp.rates("a", "a").at(pl.col("p").first()).ppv()
    found = frame.select(ppv.over("g"))["ppv"]
    assert len(calls) == 1
    assert found[-1] == pytest.approx(0.9 * 0.897 / (0.9 * 0.897 + 0.1 * 0.103))


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_unnesting_a_struct_runs_the_loop_once(monkeypatch, engine):
    calls = []
    call = kernel.Kernel.__call__
    monkeypatch.setattr(kernel.Kernel, "__call__", lambda *x: calls.append(1) or call(*x))
    frame = pl.select(x=9.0)
    x = from_column("x")
    fields = fused.to_struct({"root": x.sqrt(), "square": x.squared()}, "both").struct.unnest()
    frame.select(fields)
    frame.lazy().select(fields).collect(engine=engine)
    assert len(calls) == 2
