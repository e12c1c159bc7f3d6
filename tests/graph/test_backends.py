"""The native and fused back ends give the same values, and raise the same errors."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._graph import kernel
from polars_prevalence._graph.polars_errors import failed_check_message
from polars_prevalence._graph.terms import Op, walk
from tests import oracles

INTEGERS = [pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.UInt8, pl.UInt32, pl.UInt64]
FLOATS = [pl.Float64, pl.Float64, pl.Float32, pl.Float16, pl.Decimal(12, 4)]
EVERYTHING = [*map(oracles.request, oracles.ORACLES), "verdict(ppv, at_least=0.4)"]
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


def outcome(query, engine):
    """A query's result, or the message of the check that it fails."""
    try:
        return query.collect(engine=engine).sort(pl.all()).rows()
    except pl.exceptions.InvalidOperationError as error:
        return failed_check_message(error)


VALID = pl.col("a") <= 1
KEPT = pl.LazyFrame({"k": [0, 2, 3]})  # the keys of the valid rows

# Each query, and whether the metric is asked of the invalid row.
QUERIES = {
    "select": (lambda rows, m: rows.select(m), True),
    "filter by it": (lambda rows, m: rows.filter(m > 0.1), True),
    "filter before": (lambda rows, m: rows.filter(VALID).select(m), False),
    "two filters": (lambda rows, m: rows.filter(VALID).filter(m > 0.1), False),
    "filter after": (lambda rows, m: rows.with_columns(m).filter(pl.col("ppv") > 0.1), True),
    "filter either side": (
        lambda rows, m: rows.filter(VALID).with_columns(m).filter(pl.col("ppv") > 0.1),
        False,
    ),
    "join": (lambda rows, m: rows.join(KEPT, on="k").filter(m > 0.1), False),
    "left join": (lambda rows, m: KEPT.join(rows, on="k", how="left").filter(m > 0.1), False),
    "semi join": (lambda rows, m: rows.join(KEPT, on="k", how="semi").filter(m > 0.1), False),
    "anti join": (lambda rows, m: rows.join(KEPT, on="k", how="anti").filter(m > 0.1), True),
    "drop_nulls": (lambda rows, m: rows.drop_nulls("note").filter(m > 0.1), False),
    "unique": (
        lambda rows, m: rows.unique("g", keep="first", maintain_order=True).filter(m > 0.1),
        False,
    ),
    "head": (lambda rows, m: rows.head(1).filter(m > 0.1), False),
    "window": (lambda rows, m: rows.select(m.mean().over("g")), True),
    "filter, then window": (lambda rows, m: rows.filter(VALID).filter(m.over("g") > 0.1), False),
    "groups": (lambda rows, m: rows.group_by("g").agg(m.max()), True),
    "filter, then groups": (lambda rows, m: rows.filter(VALID).group_by("g").agg(m.max()), False),
    "rolling": (lambda rows, m: rows.filter(VALID).rolling("k", period="2i").agg(m), False),
}


@pytest.mark.parametrize("prevalence", [0.1, pl.col("p").first()], ids=["number", "aggregate"])
@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("name", QUERIES)
def test_both_raise_for_the_same_queries(request, name, engine, prevalence):
    rows = pl.LazyFrame(
        {"k": range(4), "g": [0, 0, 1, 1], "a": [0.9, 95, 0.8, 0.7], "note": ["x", None, "x", "x"]}
    ).with_columns(b=0.9, p=0.1)
    query, raises = QUERIES[name]
    queries = on_both(lambda: query(rows, pp.rates("a", "b").at(prevalence).ppv()))
    fused = outcome(queries[1], engine)
    assert ("got 95" in fused) if raises else (isinstance(fused, list) and fused)
    reduces_again = name in ("window", "groups", "filter, then groups")
    if engine == "streaming" and reduces_again and isinstance(prevalence, pl.Expr):
        reason = "Polars 2 cannot stream an aggregate of a with_fields that holds an aggregate"
        request.applymarker(pytest.mark.xfail(reason=reason))
    assert outcome(queries[0], engine) == fused


def test_a_lazy_score_checks_only_the_rows_that_reach_it():
    rows = pl.LazyFrame({"k": range(4), "sens": [0.9, 95, 0.8, 0.7], "spec": 0.9})
    scored = on_both(lambda: pp.score(rows.join(KEPT, on="k"), prevalence=0.1))
    native, fused = (outcome(x.filter(pl.col("ppv") > 0.45), "streaming") for x in scored)
    assert native == fused
    assert [row[0] for row in fused] == [0, 2]


@pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")
@pytest.mark.parametrize("scenarios", [7, 8, 9, 13, 16, 70])
@pytest.mark.parametrize("tests", [0, 1, 3, 8, 29])
def test_crossing_with_scenarios_gives_equal_bits(monkeypatch, tests, scenarios):
    monkeypatch.setattr(kernel, "_BLOCK_ROWS", 16)
    frame = (
        awkward(3, 30, invalid=True)
        .select(CELLS)
        .with_columns(
            name=pl.int_range(30).cast(pl.String),
            price=pl.Series([1.5, None, -0.0] * 10),
            odd=pl.Series([math.nan, None, 2] * 10),
        )
    )
    places = pl.select(prevalence=pl.int_range(scenarios) / 69, place=pl.int_range(scenarios))
    places = places.with_columns(pl.col("prevalence").replace(2 / 69, None))
    metrics = ["sensitivity", "ppv", "phi_e", "informative", "regime", "mcc"]
    found = on_both(lambda: pp.score(frame.head(tests), metrics, prevalence=places, strict=False))
    assert found[0].height == tests * scenarios
    assert_frame_equal(*map(bits, found))


def test_an_invalid_scenario_gives_the_same_error():
    def message():
        with pytest.raises(pp.InvalidValueError) as raised:
            pp.score(pl.select(sens=0.9, spec=0.8), prevalence=pl.DataFrame({"prevalence": places}))
        return str(raised.value)

    places = [0.1] * 10 + [5.0]
    native, fused = on_both(message)
    assert native == fused
    assert "got 5" in fused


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
