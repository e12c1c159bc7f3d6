import math

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import polars_prevalence as pp
from tests.synthetic import ROWS


def scored(rows, prevalence, seed, shift=0.0):
    random = np.random.default_rng(seed)
    y = random.random(rows) < prevalence
    x = random.normal(2.5 * y + shift)
    return pl.DataFrame(
        {
            "y": y,
            "x": x,
            "p": expit(2.5 * (x - 1.25)),
            "w": random.integers(1, 4, rows),
            "g": random.integers(0, 2, rows),
        }
    )


VALIDATION = scored(3000, 0.4, 0)


@pytest.mark.parametrize("weight", [None, "w"])
def test_average_precision_interval(weight):
    ranked = pp.ranking("y", "x", weight=weight)
    for rows in (
        VALIDATION,
        VALIDATION.with_columns(x=pl.col("y").cast(int)),
        VALIDATION.with_columns(pl.col("x").round()),
    ):
        for p in (None, 0.01):
            found = (
                rows.group_by("g")
                .agg(ranked.average_precision(p), ranked.average_precision_interval(p))
                .unnest("average_precision_interval")
            )
            assert found["estimate"].to_list() == pytest.approx(
                found["average_precision"].to_list()
            )
            assert found.select(
                (
                    (pl.col("lower") < pl.col("estimate")) & (pl.col("estimate") <= pl.col("upper"))
                ).all(ignore_nulls=False)
            ).item()
    assert set(
        VALIDATION.filter(y=False).select(ranked.average_precision_interval()).item().values()
    ) == {None}


pytestmark = pytest.mark.usefixtures("backend")


def ends(expr, frame=None):
    found = (pl.select(expr) if frame is None else frame.select(expr)).item()
    return found["lower"], found["upper"]


@pytest.mark.parametrize(
    ("scores", "limits"),
    [([4, 3, 2, 1], (0.158, 1)), ([1, 2, 3, 4], (0, 0.842)), ([1, 1, 1, 1], (0.079, 0.921))],
)
def test_an_auc_without_variance_has_width(scores, limits):
    rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": scores})
    assert ends(pp.ranking("y", "s").roc_auc_interval(), rows) == pytest.approx(limits, abs=5e-4)


def test_a_flawed_ranking_gets_no_better_limit_than_a_perfect_one():
    perfect = pl.DataFrame({"y": [0] * 1000 + [1] * 10, "s": range(1010)})
    flawed = perfect.with_columns(pl.col("s").replace({999: 1000, 1000: 999}))
    lower = [ends(pp.ranking("y", "s").roc_auc_interval(), rows)[0] for rows in (flawed, perfect)]
    assert lower[0] <= lower[1] == pytest.approx(0.025**0.1)


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float16])
def test_a_typed_threshold_is_rounded_as_the_scores_were(dtype):
    rows = pl.DataFrame({"y": [1, 1, 0], "s": pl.Series([0.9, 0.7, 0.1], dtype=dtype)})
    cuts = [0.9, 0.700000001, 0.7]
    expected = [int((rows["s"].to_numpy() >= cut).sum()) for cut in cuts]
    assert expected == [1, 2, 2]
    assert [
        rows.select(pp.ranking("y", "s").cut(cut).cells())["tp"].item() for cut in cuts
    ] == expected
    assert pp.sweep(rows, "y", "s", thresholds=cuts)["tp"].to_list() == expected
    assert [
        pp.evaluate(rows, "y", score="s", threshold=cut)["tp"].item() for cut in cuts
    ] == expected


RAISES = pl.exceptions.InvalidOperationError


def auc(truth, scores):
    return pl.DataFrame({"y": truth, "s": scores}).select(pp.ranking("y", "s").roc_auc()).item()


def test_auc_and_delong_by_brute_force():
    positive, negative = (ROWS.filter(y=y)["s"].to_numpy() for y in (True, False))
    wins = (positive[:, None] > negative) + 0.5 * (positive[:, None] == negative)
    variance = wins.mean(1).var(ddof=1) / len(positive) + wins.mean(0).var(ddof=1) / len(negative)
    half = 1.6448536269514722 * math.sqrt(variance)
    expr = pp.ranking("y", "s").roc_auc_interval(0.9)
    expected = {"estimate": wins.mean(), "lower": wins.mean() - half, "upper": wins.mean() + half}
    assert ROWS.select(expr)["roc_auc_interval"][0] == pytest.approx(expected, rel=1e-12)
    assert ROWS.group_by(all=pl.col("g") * 0).agg(expr)[0, 1] == pytest.approx(expected, rel=1e-12)
    assert ROWS.select(expr.over(pl.col("g") * 0))[5, 0] == pytest.approx(expected, rel=1e-12)
    few = pl.DataFrame({"y": [1, 0, 0], "s": [3, 1, 2]})
    assert few.select(expr).item() == {"estimate": 1, "lower": None, "upper": None}


def test_cases_of_scores():
    assert auc([1, 1, 0, 0], [0.1, 0.6, 0.5, 0.9]) == 0.25
    labels, scores = np.array([1, 1, 0, 1, 0, 0]), np.array([0.9, 0.9, 0.9, 0.2, 0.2, 0.2])
    for order in (np.random.default_rng(seed).permutation(6) for seed in range(5)):
        assert auc(labels[order], scores[order]) == 2 / 3
    assert auc([0, 0, 0], [0.1, 0.2, 0.3]) is None
    assert auc([1, 1, 0, 0], [math.nan, 0.2, 0.4, 0.1]) == 0.5
    assert auc([1, None, 0, 0], [math.inf, 0.2, None, -math.inf]) == 1
    assert auc([1, 0], [0.0, -0.0]) == auc([0, 1], [0.0, -0.0]) == 0.5


def test_average_precision_at_each_groups_prevalence():
    ranking, rows = pp.ranking("y", "s"), ROWS.with_columns(p=(pl.col("g") + 1) / 100)
    found = rows.group_by("g").agg(ranking.average_precision("p")).sort("g")[2, 1]
    assert found == pytest.approx(rows.filter(g=2).select(ranking.average_precision(0.03)).item())
    with pytest.raises(RAISES, match="the same in every row"):
        rows.select(ranking.average_precision("p"))


@pytest.fixture
def datasets(reference):
    two_class = reference("data/two_class_example").with_columns(y=pl.col("truth") == "Class1")
    return {
        "wdbc": reference("data/wdbc").with_columns(y="malignant"),
        "two_class_example": two_class,
    }


def test_proc(reference, datasets):
    for row in reference("expected/proc_auc").iter_rows(named=True):
        found = (
            datasets[row["dataset"]].select(pp.ranking("y", row["score"]).roc_auc_interval()).item()
        )
        assert list(found.values()) == pytest.approx(
            [row["auc"], row["lower"], row["upper"]], rel=1e-10
        )


def test_yardstick(reference, datasets):
    for row in reference("expected/yardstick_scores").iter_rows(named=True):
        weight = pl.int_range(pl.len()) % 3 + 1 if row["weights"] == "cycle" else None
        ranking = pp.ranking("y", row["score"], weight=weight)
        prevalence = 0.05 if row["weights"] == "prev_0.05" else None
        found = datasets[row["dataset"]].select(
            ranking.roc_auc(), ranking.average_precision(prevalence)
        )
        assert found.row(0) == pytest.approx((row["roc_auc"], row["average_precision"]), rel=1e-10)


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Float64])
def test_a_score_on_a_threshold_or_an_edge_in_any_float(dtype):
    tenths = [n / 10 for n in range(1, 10)]
    rows = pl.DataFrame({"y": True, "s": pl.Series(tenths).cast(dtype), "t": tenths})
    for threshold, reaching in ((0.7, 3), (pl.lit(0.7), 3), ("t", 9)):
        assert rows.select(pp.ranking("y", "s").cut(threshold).cells())["tp"].item() == reaching
    for bins in (10, tenths):
        assert pp.calibration(rows, "y", "s", bins=bins)["bin_end"].to_list() == tenths
