"""Tables of counts keep their evidence: `cells`, `from_columns` and `sum`, on synthetic rows."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp

FAILS = (pp.PrevalenceError, pl.exceptions.InvalidOperationError)
CELLS = ["tp", "fp", "fn", "tn"]
DESIGNS = {
    "plain": {},
    "frequencies": {"weight": "n", "frequency": True},
    "weights": {"weight": "w"},
    "clusters": {"cluster": "patient"},
    "weighted clusters": {"weight": "w", "cluster": "patient"},
}


def synthetic_days():
    """Three weeks of patients with several rows each, on one day. One day has a single patient."""
    random = np.random.default_rng(5)
    patient = random.integers(0, 250, 900)
    day = np.where(patient == 0, 20, patient % 20)
    truth = random.random(900) < random.beta(1, 2, 250)[patient]
    is_right = random.random(900) < random.beta(6, 1, 250)[patient]
    return pl.DataFrame(
        {
            "day": [date(2024, 1, 1) + timedelta(int(each)) for each in day],
            "patient": patient,
            "site": patient // 20 % 3,
            "y": truth,
            "call": truth == is_right,
            "w": random.choice([1.0, 2.5, 8.0], 900),
            "n": random.integers(1, 4, 900),
        }
    ).sort("day")


ROWS = synthetic_days()
WEEK = pl.col("day").dt.truncate("1w")
KEPT = pl.DataFrame(
    {"y": [1] * 90 + [0] * 100, "call": [1] * 92 + [0] * 98, "w": [1] * 90 + [50] * 100}
)


def answers(test):
    return test.metrics(["ppv", "mcc"], confidence=0.9)


def assert_same(found, expected):
    assert found["metrics"].struct.field("ppv_lower").count() > 0
    assert_frame_equal(found.unnest("metrics"), expected.unnest("metrics"), rel_tol=1e-9)


@pytest.fixture(params=DESIGNS.values(), ids=DESIGNS)
def design(request):
    """The counts of the raw rows, the table of their days, and that table's sum."""
    raw = pp.labels("y", "call", **request.param)
    days = ROWS.group_by("day").agg(raw.cells()).sort("day")
    return raw, days, pp.from_columns(days).sum(disjoint="cluster" in request.param)


def test_days_roll_up_as_the_raw_rows_do(design):
    raw, days, summed = design
    assert_same(days.select(answers(summed)), ROWS.select(answers(raw)))
    weeks = ROWS.group_by(WEEK).agg(answers(raw)).sort("day")
    assert_same(days.group_by(WEEK).agg(answers(summed)).sort("day"), weeks)
    assert_same(days.group_by_dynamic("day", every="1w").agg(answers(summed)), weeks)
    streamed = days.lazy().group_by(WEEK).agg(answers(summed)).collect(engine="streaming")
    assert_same(streamed.sort("day"), weeks)
    over = days.select(WEEK, answers(summed).over(WEEK))
    assert_same(over.unique("day").sort("day"), weeks)


def test_rolling_windows_are_those_of_the_raw_rows(design):
    raw, days, summed = design
    rolled = days.rolling("day", period="7d").agg(answers(summed))
    for day in (date(2024, 1, 1), date(2024, 1, 9), date(2024, 1, 21)):
        window = ROWS.filter(pl.col("day").is_between(day - timedelta(6), day))
        assert_same(rolled.filter(day=day).drop("day"), window.select(answers(raw)))


def test_a_sum_can_be_stored_and_summed_again(design):
    raw, days, summed = design
    weeks = days.group_by(WEEK).agg(summed.cells())
    again = pp.from_columns(weeks).sum(disjoint=True)
    assert_same(weeks.select(answers(again)), ROWS.select(answers(raw)))


def test_a_sum_is_at_the_tables_prevalence():
    days = pp.evaluate(ROWS, "y", predicted="call", weight="w", by="day", prevalence=0.02)
    raw = pp.labels("y", "call", weight="w").at(0.02)
    assert_same(days.select(answers(pp.from_columns(days).sum())), ROWS.select(answers(raw)))
    varying = days.with_columns(prevalence=pl.int_range(pl.len()) / 100)
    with pytest.raises(FAILS, match="same in every row"):
        varying.select(pp.from_columns(varying).sum().sensitivity())


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt8, pl.Int64, pl.Float32])
def test_a_row_that_lacks_a_cell_is_left_out_of_the_sum(dtype):
    table = pl.DataFrame({"tp": [100, 100, 50], "fp": 1, "fn": [20, 30, None], "tn": 9}).cast(dtype)
    assert table.select(pp.counts().sum().cells()).row(0) == (200, 2, 50, 18)
    with_nan = table.with_columns(pl.col("fn").cast(pl.Float64).fill_null(float("nan")))
    assert with_nan.select(pp.counts().sum().recall()).item() == 0.8


def test_an_invalid_row_cannot_hide_in_a_sum():
    table = pl.DataFrame({"tp": [9, 7], "fp": 1, "misses": [1, -1], "tn": 9})
    with pytest.raises(FAILS, match=r"misses.*-1"):
        table.select(pp.counts(fn="misses").sum().ppv())
    assert table.select(pp.counts(fn="misses", strict=False).sum().recall()).item() == 0.9
    with pytest.raises(FAILS, match="numeric"):
        table.with_columns(fn=True).select(pp.counts().sum().recall())


def test_evidence_that_does_not_add_is_refused():
    clustered = pp.evaluate(ROWS, "y", predicted="call", cluster="patient", by="day")
    with pytest.raises(FAILS, match="disjoint=True"):
        pp.from_columns(clustered).sum()
    with pytest.raises(FAILS, match="disjoint=True"):
        clustered.select(pp.counts(weighted=True).sum().ppv())

    stratified = pp.evaluate(ROWS, "y", predicted="call", cluster="patient", strata="site", by=WEEK)
    weighted = pp.evaluate(ROWS, "y", predicted="call", weight="w")
    mixed = pl.concat([clustered, weighted], how="diagonal_relaxed")
    for table, reason in ((stratified, "stratified"), (mixed, "each kind apart")):
        with pytest.raises(FAILS, match=reason):
            table.select(pp.from_columns(table).sum(disjoint=True).interval("ppv"))

    plain = pp.evaluate(ROWS, "y", predicted="call", by="day").select(CELLS)
    with pytest.raises(FAILS, match="priors"):
        pp.from_columns(pp.shrink(plain)).sum()
    with pytest.raises(FAILS, match="own counts"):
        pp.from_columns(pp.pool(plain)).sum()
    with pytest.raises(FAILS, match="already"):
        pp.labels("y", "call").sum()


def test_a_stratum_of_one_cluster_is_seen():
    rows = ROWS.with_columns(site=pl.col("patient") == 0)
    table = pp.evaluate(rows, "y", predicted="call", cluster="patient", strata="site")
    with pytest.raises(FAILS, match="stratified"):
        table.select(pp.from_columns(table).sum(disjoint=True).interval("ppv"))


def test_stored_weights_are_read_or_refused():
    expected = KEPT.select(pp.labels("y", "call", weight="w").interval("ppv")).item()
    assert (round(expected["lower"], 2), round(expected["upper"], 2)) == (0.19, 0.78)
    cells = KEPT.select(pp.labels("y", "call", weight="w").cells())
    for table in (cells, pp.evaluate(KEPT, "y", predicted="call", weight="w")):
        for test in (pp.from_columns(table), pp.counts(weighted=True)):
            assert table.select(test.interval("ppv")).item() == pytest.approx(expected)
        assert table.select(pp.counts().ppv()).item() == pytest.approx(expected["estimate"])

    other = pp.counts(tp=9, fp=1, fn=1, tn=9)
    for test in (
        pp.counts(),
        pp.counts().sum(),
        pl.col("tp").prevalence.counts(),
        pp.counts(**{cell: pl.col(cell).sum() for cell in CELLS}),
        pl.struct(CELLS).prevalence.confusion(),
        pl.struct(pl.all()).prevalence.confusion(),
    ):
        algorithm = pp.algorithm("A and B", {"A": test, "B": other}, dependence=0)
        for limits in (
            test.interval("ppv"),
            test.at(0.1).verdict("ppv", at_least=0.5),
            pp.compare(test, other).difference("specificity"),
            algorithm.at(0.1).interval("ppv"),
            algorithm.at(0.1).interval("runs(B)"),
        ):
            with pytest.raises(FAILS, match="from_columns"):
                cells.select(limits)
    joined = cells.select(pl.all().name.suffix("_right"))
    with pytest.raises(FAILS, match="from_columns"):
        joined.select(pp.counts(**{cell: f"{cell}_right" for cell in CELLS}).interval("ppv"))


def test_variances_that_equal_their_cells_are_no_design():
    counts = pp.labels("y", "call")
    table = KEPT.select(*counts.cells(), *counts.evidence())
    assert table.width == 8
    assert table.select(pp.counts().interval("ppv")).equals(KEPT.select(counts.interval("ppv")))


def test_a_cell_cannot_take_the_evidence_of_another_row():
    days = ROWS.group_by("day").agg(pp.labels("y", "call", weight="w").cells())
    week = {cell: pl.col(cell).rolling_sum(7) for cell in CELLS}
    for read in (
        lambda: pp.counts(**week, weighted=True),
        lambda: pp.from_columns(days, columns=week),
        lambda: pp.score(days, columns=week, confidence=0.95),
    ):
        with pytest.raises(pp.PrevalenceError, match=r"\.sum\(\)"):
            read()


def test_a_sum_beside_single_cells_is_refused():
    tp = pl.col("tp")
    for summed in (tp.sum(), tp.sum().over("rule"), tp.rolling_sum(7), tp.cum_sum()):
        with pytest.raises(pp.PrevalenceError, match=r"\.sum\(\)"):
            summed.prevalence.counts()
    curve = pl.DataFrame({"tp": [1, 3], "fp": [0, 2], "new": [1, 2]})
    test = pp.counts(fn=pl.col("new").sum() - tp, tn=None)
    assert curve.select(test.recall()).to_series().to_list() == pytest.approx([1 / 3, 1])


STUDIES = pp.evaluate(ROWS, "y", predicted="call", by="site").select(CELLS)
PUBLISHED = pl.DataFrame(
    {
        "Sens": [90.0, 80.0],
        "Spec": [95.0, 99.0],
        "Sens lower": [82.0, None],
        "Sens upper": [95.0, None],
        "Spec lower": [91.0, None],
        "Spec upper": [98.0, None],
    }
)
TABLES = {
    "published limits, in percent": (PUBLISHED.with_columns(prevalence=0.1), {"percent": True}),
    "counts and rates": (pl.concat([STUDIES, PUBLISHED], how="diagonal"), {"percent": True}),
    "sizes": (pl.select(sens=0.9, spec=0.8, cases=50, controls=70, prevalence=0.2), {}),
    "an uncertain prevalence": (
        STUDIES.with_columns(prevalence=0.02, prevalence_lower=0.01, prevalence_upper=0.05),
        {},
    ),
    "expressions": (
        STUDIES.rename({"tp": "hits"}),
        {"columns": {"tp": pl.col("hits") + 1, "prevalence": pl.col("fp") / 1000}},
    ),
    "no true negatives": (STUDIES.drop("tn"), {}),
}


@pytest.mark.parametrize(("table", "options"), TABLES.values(), ids=TABLES)
def test_from_columns_reads_as_score_does(table, options):
    scored = pp.score(table, "all", confidence=0.95, **options)
    test = pp.from_columns(table.lazy().clear(), **options)
    found = table.select(test.metrics("all", confidence=0.95)).unnest("metrics")
    shared = [name for name in found.columns if name in scored and name not in table]
    assert {"f1", "f1_lower"} < set(shared)
    assert_frame_equal(found.select(shared), scored.select(shared))
    assert table.select(test.f1()).equals(found.select("f1"))
    assert table.select(test.interval("f1").struct["lower"]).to_series().equals(found["f1_lower"])


def test_rows_of_several_kinds_move_to_a_prevalence_but_do_not_combine():
    table, options = TABLES["counts and rates"]
    test = pp.from_columns(table, **options)
    assert table.select(test.at(0.5).ppv())["ppv"][3] == pytest.approx(90 / 95)
    pair = pp.serial(test, pp.rates(0.5, 0.5))
    assert (
        table.head(3)
        .select(pair.sensitivity())
        .equals(table.head(3).select(test.recall() / 2).rename({"recall": "sensitivity"}))
    )
    for expr in (pair.sensitivity(), test.sum().recall()):
        with pytest.raises(FAILS, match="same kind of evidence"):
            table.select(expr)
