"""`pp.ranking`: the AUC, the average precision and the losses, with their limits and verdicts."""

import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import special, stats
from sklearn.metrics import brier_score_loss, log_loss
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

import polars_prevalence as pp
from tests.classifiers.binormal import VALIDATION
from tests.synthetic import ROWS

pytestmark = pytest.mark.usefixtures("backend")
RAISES = pl.exceptions.InvalidOperationError
METRICS = ["roc_auc", "average_precision", "brier", "log_loss"]


def ends(expr, frame=None):
    found = (pl.select(expr) if frame is None else frame.select(expr)).item()
    return found["lower"], found["upper"]


def auc(truth, scores):
    return pl.DataFrame({"y": truth, "s": scores}).select(pp.ranking("y", "s").roc_auc()).item()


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


def test_auc_and_delong_by_brute_force():
    positive, negative = (ROWS.filter(y=y)["s"].to_numpy() for y in (True, False))
    wins = (positive[:, None] > negative) + 0.5 * (positive[:, None] == negative)
    variance = wins.mean(1).var(ddof=1) / len(positive) + wins.mean(0).var(ddof=1) / len(negative)
    half = 1.6448536269514722 * math.sqrt(variance)
    expr = pp.ranking("y", "s").roc_auc_interval(0.9, method="delong")
    expected = {"estimate": wins.mean(), "lower": wins.mean() - half, "upper": wins.mean() + half}
    assert ROWS.select(expr)["roc_auc_interval"][0] == pytest.approx(expected, rel=1e-12)
    assert ROWS.group_by(all=pl.col("g") * 0).agg(expr)[0, 1] == pytest.approx(expected, rel=1e-12)
    assert ROWS.select(expr.over(pl.col("g") * 0))[5, 0] == pytest.approx(expected, rel=1e-12)
    area = wins.mean()
    error_of_logit = math.sqrt(variance) / (area * (1 - area))
    logits = stats.t.interval(0.9, min(wins.shape) - 1, special.logit(area), error_of_logit)
    default = pp.ranking("y", "s").roc_auc_interval(0.9)
    assert ends(default, ROWS) == pytest.approx(special.expit(logits))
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
            datasets[row["dataset"]]
            .select(pp.ranking("y", row["score"]).roc_auc_interval(method="delong"))
            .item()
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


@pytest.mark.parametrize("weight", [None, "w", 2])
def test_empty_frames_and_groups_with_one_class(weight):
    ranking = pp.ranking("y", "s", weight=weight)
    exprs = [
        ranking.roc_auc(),
        ranking.average_precision(),
        ranking.average_precision(0.1).alias("at"),
    ]
    assert ROWS.clear().select(exprs).row(0) == (None, None, None)
    assert ROWS.clear().group_by("g").agg(exprs).height == 0
    assert ROWS.group_by("y").agg(exprs).sort("y").rows() == [
        (False, None, None, None),
        (True, None, 1, None),
    ]
    assert ROWS.clear().select(ranking.cut(0).cells()).row(0)[:4] == (0, 0, 0, 0)


def test_an_empty_frame_of_text_labels_has_no_groups():
    rows = ROWS.clear().with_columns(y=pl.lit("sick"))
    ranking = pp.ranking("y", "s", positive="sick")
    assert rows.group_by("g").agg(ranking.roc_auc_interval()).height == 0


def test_at_moves_every_metric_but_the_auc():
    own = pp.ranking("y", "p", weight="w")
    rare = own.at(0.02)
    found = VALIDATION.select(getattr(rare, metric)() for metric in METRICS)
    expected = VALIDATION.select(
        own.roc_auc(), own.average_precision(0.02), own.brier(0.02), own.log_loss(0.02)
    )
    assert_frame_equal(found, expected)
    y, p, w = (VALIDATION[name].to_numpy() for name in "ypw")
    reweighted = w * np.where(y, 0.02 / w[y].sum(), 0.98 / w[~y].sum())
    theirs = [loss(y, p, sample_weight=reweighted) for loss in (brier_score_loss, log_loss)]
    assert found.row(0)[2:] == pytest.approx(theirs, rel=1e-12)
    for spelling in (own.interval("brier(0.02)"), own.at(0.5).interval("brier", prevalence=0.02)):
        assert_frame_equal(VALIDATION.select(spelling), VALIDATION.select(rare.interval("brier")))


def test_a_cut_keeps_the_prevalence_and_its_limits():
    ranking = pp.ranking("y", "p")
    rows = VALIDATION.with_columns(rate=0.02)
    assert_frame_equal(
        rows.select(ranking.at("rate", limits=(0.01, 0.05)).cut(0.5).interval("ppv")),
        rows.select(ranking.cut(0.5).at(0.02, limits=(0.01, 0.05)).interval("ppv")),
    )


@pytest.mark.parametrize("metric", ["average_precision", "brier"])
def test_limits_of_the_prevalence_widen_the_interval(metric):
    ranking = pp.ranking("y", pl.col("p") ** 4)
    rows = VALIDATION.with_columns(missing=pl.lit(None, pl.Float64))
    exact, unsure, missing, half_missing = (
        ends(ranking.at(0.05, limits=limits).interval(metric), rows)
        for limits in (None, (0.01, 0.2), ("missing", "missing"), (0.01, "missing"))
    )
    at_limits = [rows.select(getattr(ranking, metric)(p)).item() for p in (0.01, 0.2)]
    assert unsure[0] < at_limits[0] < exact[0] < exact[1] < at_limits[1] < unsure[1]
    assert missing == pytest.approx(exact)
    assert half_missing == (None, None)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("metric", METRICS)
def test_intervals_and_verdicts_in_every_context(metric, weight):
    rows = VALIDATION.head(400).with_columns(rate=(pl.col("g") + 1) / 10)
    ranking = pp.ranking("y", "p", weight=weight).at("rate")
    exprs = [
        getattr(ranking, metric)(),
        ranking.interval(metric),
        ranking.verdict(metric, at_least=0.01),
    ]
    grouped = rows.group_by("g").agg(exprs).sort("g")
    assert grouped.columns == ["g", metric, f"{metric}_interval", f"{metric}_verdict"]
    assert_frame_equal(rows.lazy().group_by("g").agg(exprs).sort("g").collect(), grouped)
    assert_frame_equal(rows.filter(g=1).select(exprs), grouped.filter(g=1).drop("g"))
    assert_frame_equal(rows.select(exprs[1].over("g"))[:1], grouped.filter(g=rows[0, "g"])[:, 2:3])
    for _, value, interval, verdict in grouped.rows():
        assert interval["lower"] < value == pytest.approx(interval["estimate"], rel=1e-12)
        assert value < interval["upper"]
        assert verdict == "pass"


@pytest.mark.parametrize("metric", METRICS)
def test_a_verdict_follows_the_interval(metric):
    ranking = pp.ranking("y", "p")
    lower, upper = ends(ranking.interval(metric, confidence=0.9), VALIDATION)
    verdicts = VALIDATION.select(
        ranking.verdict(metric, at_most=bar, confidence=0.9).alias(str(bar))
        for bar in (lower - 1e-6, upper - 1e-6, upper)
    )
    assert verdicts.row(0) == ("fail", "uncertain", "pass")
    for too_few in (VALIDATION.clear(), pl.DataFrame({"y": [1, 0, 0], "p": [0.9, 0.2, 0.1]})):
        assert too_few.select(ranking.verdict(metric, at_most=0.5)).item() is None


@pytest.mark.parametrize(
    ("metric", "loss", "large"),
    [("brier", lambda p: (1 - p) ** 2, 1), ("log_loss", lambda p: -np.log(p), math.log(100))],
)
def test_the_limits_of_one_class_are_scipys_gamma_quantiles(metric, loss, large):
    rows = VALIDATION.head(200)
    losses = loss(rows.filter("y")["p"].to_numpy())
    expected = []
    for unseen, level in ((0, 0.05), (max(large, *losses), 0.95)):
        sample = DescrStatsW([*losses, unseen], weights=[1] * len(losses) + [0.5])
        scale = sample.std_mean**2 / sample.mean
        expected.append(stats.gamma.ppf(level, sample.mean / scale, scale=scale))
    found = ends(pp.ranking("y", "p").at(1).interval(metric, confidence=0.9), rows)
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("errors", [0, 3, 40])
def test_the_brier_score_of_certainties_has_nearly_the_limits_of_an_error_rate(errors):
    rows = pl.DataFrame({"y": [0] * 400 + [1, 1], "p": [1] * errors + [0] * (402 - errors)})
    lower, upper = ends(pp.ranking("y", "p").at(0).interval("brier"), rows)
    assert upper == pytest.approx(proportion_confint(errors, 400, method="jeffreys")[1], rel=0.02)
    exact_lower = proportion_confint(errors, 400, method="beta")[0]
    assert lower == pytest.approx(exact_lower, rel=0.04)


@pytest.mark.parametrize("weight", [None, "w"])
def test_loss_limits_of_many_rows_are_the_bootstraps(weight):
    y, p, w = (VALIDATION[name].to_numpy() for name in "ypw")
    w = np.where(y, 1, 5 * w) if weight else np.ones(len(y))
    theirs = stats.bootstrap(
        (w * (y - p) ** 2, w),
        lambda losses, weights, axis: losses.sum(axis) / weights.sum(axis),
        paired=True,
        n_resamples=2000,
        method="percentile",
        random_state=0,
    ).confidence_interval
    found = ends(
        pp.ranking("y", "p", weight=weight).interval("brier"), VALIDATION.with_columns(w=w)
    )
    assert found == pytest.approx(theirs, abs=0.06 * (theirs.high - theirs.low))


def test_frequency_weights_give_the_loss_limits_of_repeated_rows():
    rows = VALIDATION.head(100)
    repeated = rows[np.repeat(range(100), rows["w"])]
    assert_frame_equal(
        rows.select(pp.ranking("y", "p", weight="w", frequency=True).interval("log_loss")),
        repeated.select(pp.ranking("y", "p").interval("log_loss")),
    )


def test_a_wrong_certainty_makes_the_log_loss_surely_infinite():
    rows = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.0, 0.9, 0.2, 0.1]})
    ranking = pp.ranking("y", "p")
    assert ends(ranking.interval("log_loss"), rows) == (math.inf, math.inf)
    assert rows.select(ranking.verdict("log_loss", at_most=5)).item() == "fail"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda r: r.interval("auc"), "no metric 'auc': it has roc_auc"),
        (lambda r: r.interval("ppv"), r"needs a threshold: ask ranking\.cut"),
        (lambda r: r.at(0.1).precision(), "needs a threshold"),
        (lambda r: r.interval("roc_auc", method="wilson"), "use 'delong', or leave it out"),
        (lambda r: r.verdict("brier", at_most=1, method="delong"), "no choice of method"),
        (lambda r: r.interval("roc_auc", beta=2), "takes no parameters"),
        (lambda r: r.interval("brier", confidence=95), "give 0.95"),
        (lambda r: r.verdict("brier"), "needs a bar"),
        (lambda r: r.verdict("roc_auc", at_least=80), "divide by 100"),
        (lambda r: r.at(2), "between 0 and 1"),
        (lambda r: r.at(None), "must be a column name"),
        (lambda r: r.at(0.5, limits=(0.1, 0.2)), "within its limits"),
        (lambda r: r.cut([0.1, 0.2]), "must be a column name"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        mistake(pp.ranking("y", "p"))


def test_it_prints_its_inputs():
    ranking = pp.ranking("y", "p", weight="w")
    assert repr(ranking) == "<Ranking: ranking(truth='y', score='p', weight='w')>"
    assert repr(ranking.at(0.01)).endswith("weight='w').at(prevalence=0.01)>")
