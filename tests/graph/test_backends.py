"""The native and fused back ends give the same values, and raise the same errors."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.requests import ScoreRequest
from polars_prevalence._graph import kernel
from polars_prevalence._graph.polars_errors import failed_check_message
from polars_prevalence._graph.terms import Op, walk
from tests.oracles import ORACLES, request

INTEGERS = [pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.UInt8, pl.UInt32, pl.UInt64]
FLOATS = [pl.Float64, pl.Float64, pl.Float32, pl.Float16, pl.Decimal(12, 4)]
EVERYTHING = [*map(request, ORACLES), "verdict(ppv, at_least=0.4)"]
CELLS = ["tp", "fp", "fn", "tn"]
RATES = ["sensitivity", "sensitivity_lower", "sensitivity_upper", "specificity", "prevalence"]


def on_both(run):
    """The results of `run()` on the native and then the fused back end."""
    results = []
    for backend in ("native", "fused"):
        with pp.Config(backend=backend):
            results.append(run())
    return results


def bits(frame):
    """The frame with each float as its bits, so that a comparison is exact."""
    return frame.with_columns(pl.col(pl.Float64).reinterpret(dtype=pl.UInt64))


def awkward(seed, rows, invalid):
    """Synthetic counts and rates of mixed types, with gaps, in slices of uneven chunks."""
    random = np.random.default_rng(seed)
    size = rows + 11
    columns = {}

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

    for cell in CELLS:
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
    if seed >= 16:
        frame = frame.drop(CELLS)
    elif seed >= 8:
        frame = frame.select(CELLS)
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


def test_every_length_around_the_ends_of_vectors_and_blocks(monkeypatch):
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


def test_the_command_gives_the_same_file_on_both(command, reference_folder):
    for backend in ("native", "fused"):
        path = reference_folder / "data" / "fda_serology.csv"
        options = f"-p 5% --confidence 0.95 --backend {backend} -o {backend}.parquet"
        command("score", path, *options.split())
    assert_frame_equal(*map(pl.read_parquet, ("native.parquet", "fused.parquet")), rel_tol=1e-12)
