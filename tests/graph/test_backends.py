import gc
import itertools
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.requests import ScoreRequest
from polars_prevalence._graph import backends, kernel, polars_ops, vector_code
from polars_prevalence._graph.polars_errors import failed_check_message
from polars_prevalence._graph.terms import SOURCES, Op, from_column, walk
from tests.oracles import ORACLES, request

INTEGERS = [pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.UInt8, pl.UInt32, pl.UInt64]
FLOATS = [pl.Float64, pl.Float64, pl.Float32, pl.Float16, pl.Decimal(12, 4)]
EVERYTHING = [*map(request, ORACLES), "verdict(ppv, at_least=0.4)"]
RATES = ["sensitivity", "sensitivity_lower", "sensitivity_upper", "specificity", "prevalence"]


def on_both(run):
    results = []
    for backend in ("native", "fused"):
        with pp.Config(backend=backend):
            results.append(run())
    return results


def bits(frame):
    return frame.with_columns(pl.col(pl.Float64).reinterpret(dtype=pl.UInt64))


def awkward(seed, rows, invalid):
    """Synthetic counts and rates of mixed types, with gaps, in slices of uneven chunks."""
    random = np.random.default_rng(seed)
    size, columns = rows + 11, {}

    def pick(options):
        return options[random.integers(len(options))]

    def column(values, dtype):
        if invalid and dtype in (pl.Float64, pl.Int64):
            values[random.random(size) < 0.05] = -2
        series = pl.Series(values).cast(dtype)
        if dtype == pl.Float64:
            series = series.scatter(random.integers(size, size=2), pick([math.nan, -0.0, 1.0]))
        if random.random() < 0.5:
            series = (
                series.to_frame()
                .select(pl.when(pl.Series(random.random(size) > 0.2)).then(pl.first()))
                .to_series()
            )
        cuts = sorted([0, size, *random.integers(size, size=pick([0, 1, 9]))])
        return pl.concat(
            [series[a:b].rechunk() for a, b in itertools.pairwise(cuts)], rechunk=False
        )

    for cell in ("tp", "fp", "fn", "tn"):
        columns[cell] = column(random.choice([0, 0, 1, 3, 49, 120], size), pick(INTEGERS + FLOATS))
    for name in (*RATES, "specificity_lower", "specificity_upper"):
        spread = {"lower": [0, 0.25, 0.5], "upper": [0.875, 1]}.get(name[-5:])
        values = random.choice(spread or [0, 0.3, 0.7, 1, *random.random(9)], size).astype(float)
        columns[name] = column(values, pick(FLOATS))
    frame = pl.DataFrame(columns).slice(int(random.integers(11)), rows)
    constants = {"specificity": 0.49, "tn": 49, "fn": None, "prevalence": 0.03}
    return frame.with_columns(
        pl.lit(v).alias(k) for k, v in constants.items() if random.random() < 0.2
    )


@pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")
@pytest.mark.parametrize("seed", range(24))
def test_awkward_frames_give_equal_bits(seed):
    rows = [0, 1, 2, 7, 8, 9, 63, 65, 300, 1001, 40, 17][seed % 12]
    frame = awkward(seed, rows, invalid=seed % 3 == 0)
    frame = [frame, frame[:, :4], frame[:, 4:]][seed // 8]
    options = {
        "prevalence": [0.02, None, [0.5, 0.001], "phi_e"][seed % 4],
        "confidence": 0.9 if seed % 4 == 2 else None,
        "strict": seed % 3 != 0,
    }
    metrics = [name for name in EVERYTHING if name != "chi_square" or "tp" in frame]
    native, fused = on_both(lambda: pp.score(frame, metrics, **options))
    assert native.width > 45
    assert_frame_equal(native, fused, rel_tol=1e-12, abs_tol=0)
    plan = plan_scores(frame.lazy(), ScoreRequest(metrics=metrics, **options))
    exact = [
        name
        for name, term in plan.terms.items()
        if not any(part.op in (Op.EXP, Op.LOG) for part in walk([term]))
    ]
    assert_frame_equal(bits(native[exact]), bits(fused[exact]))


def test_every_length_around_the_blocks(monkeypatch):
    monkeypatch.setattr(kernel, "_BLOCK_ROWS", 16)
    whole = awkward(5, 70, invalid=False)
    for rows in range(50):
        frame = whole.slice(rows % 9, rows)
        found = on_both(lambda f=frame: pp.score(f[:, :4], ["informative", "regime", "mcc"]))
        assert_frame_equal(*map(bits, found))


@pytest.mark.parametrize("row", [0, 7, 8, 16, 42])
@pytest.mark.parametrize("lazy", [False, True])
def test_an_invalid_value_gives_the_same_error(monkeypatch, row, lazy):
    monkeypatch.setattr(kernel, "_BLOCK_ROWS", 16)
    frame = pl.DataFrame({"Sens": pl.Series([0.5] * 43).scatter(row, 95), "Spec": 0.9})

    def message():
        with pytest.raises(pl.exceptions.InvalidOperationError) as raised:
            pp.score(frame.lazy()).collect() if lazy else pp.score(frame)
        return failed_check_message(raised.value) if lazy else str(raised.value)

    native, fused = on_both(message)
    assert native == fused
    assert "(column 'Sens') must be between 0 and 1, got 95" in fused
    assert lazy or fused.startswith(f"row index {row}:")


def test_what_the_loop_cannot_do_is_computed_around_it():
    frame = pl.DataFrame({"g": [0, 0, 1], "tp": [5, 9, 20], "fp": 2, "fn": [0, 3, 1], "tn": 70})

    def run():
        summed = pp.counts(tp=pl.col("tp").sum(), fn=pl.col("fn").sum(), fp=1, tn=pl.len())
        return (
            pp.score(frame, "sensitivity", confidence=0.9, method="exact"),
            frame.select(pp.counts(tp=pl.col("tp").max(), tn=pl.Series([1, 2, 3])).at(0.1).ppv()),
            frame.group_by("g", maintain_order=True).agg(summed.interval("mcc")),
            frame.group_by("g", maintain_order=True).agg(pp.counts(tp=pl.col("tp").max()).f1()),
        )

    for native, fused in zip(*on_both(run), strict=True):
        assert_frame_equal(native, fused, check_exact=True)


def test_every_operation_has_a_lowering():
    assert set(polars_ops.LOWERINGS) == set(Op)
    assert set(vector_code.LOWERINGS) == set(Op) - SOURCES


def test_the_code_holds_no_name_or_number_of_a_users():
    def text(name, prevalence):
        frame = pl.LazyFrame({name: [0.9], "spec": [0.8]})
        asked = ScoreRequest(columns={"sensitivity": name}, prevalence=prevalence)
        return vector_code.write_program(list(plan_scores(frame, asked).terms.values())).text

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


def test_config_sets_and_restores():
    def is_fused():
        return "python" in pl.LazyFrame({"x": [0.5]}).select(pp.rates("x", "x").dor()).explain()

    with pp.Config():
        assert not is_fused()
        pp.Config(backend="fused")
        with pp.Config(backend="native"):
            assert not is_fused()
        assert is_fused()
    assert not is_fused()
    with pytest.raises(ValueError, match="auto, native or fused"):
        pp.Config(backend="fast")


def test_auto_fuses_when_the_rows_repay_it(monkeypatch):
    monkeypatch.setattr(backends, "_SAVINGS", backends._Savings())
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


def test_the_command_gives_one_result(command, reference_folder):
    for backend in ("native", "fused"):
        path = reference_folder / "data" / "fda_serology.csv"
        command(
            "score",
            path,
            "-p",
            "5%",
            "--confidence",
            "0.95",
            "--backend",
            backend,
            "-o",
            f"{backend}.parquet",
        )
    assert_frame_equal(*map(pl.read_parquet, ("native.parquet", "fused.parquet")), rel_tol=1e-12)


def test_threads_build_one_graph():
    def build(number):
        test = pp.counts(tp=f"tp{number // 4}", fn=f"fn{number // 4}")
        return test, test._state.youden

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            built = list(pool.map(build, range(8000)))
    finally:
        sys.setswitchinterval(interval)
    assert len({term for _, term in built}) == 2000


def test_a_thread_that_outlives_the_main_one():
    program = (
        "import atexit, threading, polars as pl, polars_prevalence as pp; "
        "pp.Config(backend='fused'); "
        "d = pl.select(sens=pl.int_range(10**6) / 1e6, spec=0.9); "
        "job = lambda: print(pp.score(d).height); "
        "job(); atexit.register(job); threading.Timer(0.2, job).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"1000000"] * 3
