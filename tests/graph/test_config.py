"""Choosing the back end: `pp.Config`, and when `auto` compiles."""

import asyncio
import subprocess
import sys

import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._graph import backends, savings
from polars_prevalence._graph.terms import from_column


def is_fused():
    return "python" in pl.LazyFrame({"x": [0.5]}).select(pp.rates("x", "x").dor()).explain()


def test_config_sets_and_restores():
    with pp.Config():
        assert not is_fused()
        pp.Config(backend="fused")
        with pp.Config(backend="native"):
            assert not is_fused()
        assert is_fused()
    assert not is_fused()
    with pytest.raises(ValueError, match="auto, native or fused"):
        pp.Config(backend="fast")


@pytest.mark.parametrize("first_to_leave", ["fused", "native"])
def test_overlapping_blocks_restore_the_setting(first_to_leave):
    while_open = {}

    async def block(backend):
        with pp.Config(backend=backend):
            for _ in range(1 if backend == first_to_leave else 3):
                await asyncio.sleep(0)
            while_open[backend] = is_fused()

    async def both():
        await asyncio.gather(block("fused"), block("native"))

    asyncio.run(both())
    assert backends.read_backend(None) == "auto"
    # The block entered last applies, until it is left.
    assert while_open == {"native": False, "fused": first_to_leave == "native"}


def test_one_object_can_be_entered_twice_and_again_later():
    config = pp.Config(backend="fused")
    for _ in range(2):
        with config:
            with config:
                assert is_fused()
            assert is_fused()
        assert backends.read_backend(None) == "auto"


def test_repeated_calls_keep_no_history():
    with pp.Config():
        for backend in ["native", "fused"] * 50:
            pp.Config(backend=backend)
        assert is_fused()
        assert len(backends._SETTINGS) <= 4
    assert not is_fused()


def test_auto_fuses_when_the_rows_repay_it(monkeypatch):
    monkeypatch.setattr(savings, "_SAVED", {})
    terms = [from_column("x").sqrt() + 1]
    assert backends.backend_for(terms, 10) == backends.backend_for(terms, 10**5) == "native"
    assert backends.backend_for([from_column("x").exp()], 10**10) == "fused"
    assert "fused" in {backends.backend_for(terms, 10**6) for _ in range(1000)}


def test_without_llvmlite_auto_is_native_and_fused_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite.binding", None)
    assert backends.backend_for([from_column("x").exp()], 10**10) == "native"
    with pytest.raises(ImportError, match=r"pip install '\.\[fast\]'"):
        pp.Config(backend="fused")


def test_a_large_file_goes_through_the_kernel_by_default(tmp_path):
    pl.select(tp=pl.int_range(500_000), fp=3, fn=7, tn=50).write_parquet(tmp_path / "t.parquet")
    program = (
        "import sys, polars_prevalence as pp; "
        "pp.score_files('t.parquet', lambda _: None, prevalence=[0.01, 0.1] * 5, confidence=0.95); "
        "print('polars_prevalence._graph.kernel' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).strip() == b"True"
