"""At default settings a lazy `score` and `metrics` are fused, and still behave as Polars plans."""

import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._graph import fused, kernel, savings

TESTS = pl.DataFrame({"tp": [90, 27, 0], "fp": [5, 0, 3], "fn": [10, 3, 9], "tn": [95, 80, 7]})
CHAINS = {
    "score": lambda frame: pp.score(frame, prevalence=0.01, confidence=0.9),
    "metrics": lambda frame: frame.with_columns(pp.counts().at(0.01).metrics(confidence=0.9)),
}
every_chain = pytest.mark.parametrize("chain", CHAINS.values(), ids=list(CHAINS))


@pytest.fixture
def loops(monkeypatch):
    """The number of rows of each call of a compiled loop."""
    calls, call = [], kernel.Kernel.__call__
    monkeypatch.setattr(
        kernel.Kernel, "__call__", lambda self, x: calls.append(len(x[0])) or call(self, x)
    )
    monkeypatch.setattr(savings, "_SAVED", {})
    return calls


@every_chain
def test_the_answer_is_the_same_before_and_after_compiling(chain, loops, monkeypatch):
    frame = TESTS.lazy()
    monkeypatch.setattr(fused, "_call", fused._call.__wrapped__)  # no earlier test's function
    with pp.Config(backend="native"):
        native = chain(frame)
    assert "python" not in native.explain().lower()
    for is_repaid in (False, True):
        monkeypatch.setattr(fused, "repays_compiling", lambda *_, answer=is_repaid: answer)
        assert_frame_equal(chain(frame).collect(), native.collect(), rel_tol=1e-12)
        assert sum(loops) == 3 * is_repaid
        with pytest.raises(
            pl.exceptions.InvalidOperationError, match=r"fp .* not negative, got -[53]"
        ):
            chain(frame.with_columns(-pl.col("fp"))).collect()
        loops.clear()


def test_compiling_waits_for_the_rows(loops):
    rates = pl.LazyFrame({"a": [0.9], "b": [0.95]})
    several = pp.rates("a", "b").at(0.01).metrics()
    rates.select(several).collect()
    assert loops == []
    many = pl.select(a=pl.linear_space(0, 1, 4_000_000), b=0.9)
    many.select(several)
    assert loops == [many.height]


@every_chain
def test_a_filter_reaches_the_scan(chain, tmp_path):
    TESTS.write_parquet(tmp_path / "tests.parquet")
    plan = chain(pl.scan_parquet(tmp_path / "tests.parquet")).filter(pl.col("tn") > 50).explain()
    assert "SELECTION" in plan
    assert "FILTER" not in plan


def test_plans_run_in_a_fresh_process(tmp_path):
    queries = [chain(TESTS.lazy()) for chain in CHAINS.values()]
    for number, query in enumerate(queries):
        query.serialize(tmp_path / f"{number}.plan")
    code = "import polars\nfor n in '01': polars.LazyFrame.deserialize(n + '.plan').sink_ipc(n)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    for number, query in enumerate(queries):
        assert_frame_equal(pl.read_ipc(tmp_path / str(number)), query.collect(), rel_tol=1e-12)


@pytest.mark.skipif(pl.__version__ < "2", reason="Polars 1 cannot merge calls of Python")
@pytest.mark.parametrize("lazy", [False, True])
def test_unnest_computes_the_struct_once(lazy, loops):
    with pp.Config(backend="fused"):
        fields = pp.counts().at(0.01).metrics(confidence=0.9).struct.unnest()
    result = TESTS.lazy().select(fields).collect() if lazy else TESTS.select(fields)
    assert result.schema["regime"] == pl.Enum
    assert sum(loops) == TESTS.height
