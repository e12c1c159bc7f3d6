"""`estimate_prevalence`, on simulated live rows whose labels are known."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import optimize, stats
from scipy.special import softmax

import polars_prevalence as pp
from polars_prevalence._numerics import mixture
from tests.classifiers.binormal import VALIDATION, scored


@pytest.mark.parametrize("live", [[9000, 300, 120, 90], [9900, 95, 5, 0], [20, 10, 0, 30]])
def test_the_profile_likelihood_by_a_plain_optimiser(live):
    seen = np.array([[10, 20, 30, 40], [190, 8, 2, 0], live], float)

    def deviance(p):
        def at(logits):
            f1, f0 = softmax(logits[:4]), softmax(logits[4:])
            expected = np.array([f1, f0, p * f1 + (1 - p) * f0]) * seen.sum(1, keepdims=True)
            return 2 * stats.entropy(seen.ravel(), expected.ravel()) * seen.sum()

        return optimize.minimize(at, np.log(seen[:2].ravel() + 0.1), method="BFGS").fun

    p, lower, upper, p_value = (x.item() for x in mixture.fit(seen[0], seen[1], seen[2:], 2))
    best = deviance(p)
    assert best <= min(deviance(max(p - 0.002, 0)), deviance(p + 0.002)) + 1e-4
    assert [deviance(end) - best for end in (lower, upper) if 0 < end < 1] == pytest.approx(
        [4] * ((lower > 0) + (upper < 1)), abs=0.01
    )
    assert p_value == pytest.approx(stats.chi2.sf(best, 2), rel=0.01)


def estimated(live, validation=VALIDATION, **options):
    return pp.estimate_prevalence(validation, live, truth="y", score="x", **options)


def test_the_live_prevalence_and_precision():
    live = pl.concat(
        scored(40_000, p, 5).with_columns(day=day) for day, p in enumerate((0.01, 0.1, 0))
    )
    live = live.vstack(live.head(1).with_columns(day=3, x=None))
    with pytest.warns(pp.PrevalenceWarning, match="left out 1 row") as warned:
        found = estimated(live.drop("y").lazy(), by="day", threshold=2.5)
    assert len(warned) == 1
    truth = live.group_by("day").agg(
        p=pl.col("y").mean(), right=pl.col("y").filter(pl.col("x") >= 2.5).mean()
    )
    held = (
        found.join(truth, on="day")
        .sort("day")
        .select(
            pl.col("p").is_between("prevalence_lower", "prevalence_upper")
            & pl.col("right").is_between("precision_lower", "precision_upper")
        )
    )
    assert held.to_series().to_list() == [True, True, True, None]
    assert found["rows"].to_list() == [40_000] * 3 + [0]
    assert found["prevalence_upper"][0] < 0.02
    scores = pp.score(
        pl.select(tp=900, fn=100, fp=50, tn=9950), "ppv", prevalence=found, confidence=0.95
    )
    assert scores["ppv_lower"][2] == 0 < scores["ppv_lower"][1]


def test_another_shift_draws_a_warning_and_has_no_limits():
    live = pl.concat(
        scored(40_000, 0.01, 6, shift=shift).with_columns(day=day)
        for day, shift in enumerate((0, 0.7))
    )
    with pytest.warns(pp.PrevalenceWarning, match="no mix of the validation classes"):
        found = estimated(live, by="day", threshold=2.5)
    assert found["fit_p_value"][1] < 1e-4
    figures = found.select("^pre.*$")
    assert figures.row(1) == (None,) * 6
    assert None not in figures.row(0)


@pytest.mark.parametrize(
    "coarse",
    [
        pl.col("x") > 1.25,
        pl.col("x") > 3.9,
        pl.col("x").round(),
        pl.col("x").clip(None, 1.5),
        pl.col("x").clip(3.6),
    ],
)
def test_tied_and_few_scores(coarse):
    validation, live = (
        rows.with_columns(coarse.cast(float)) for rows in (VALIDATION, scored(40_000, 0.2, 7))
    )
    row = estimated(live, validation).row(0, named=True)
    assert 0.1 < row["prevalence_lower"] < 0.2 < row["prevalence_upper"] < 0.3


def test_tied_scores_keep_their_bins_in_any_float_type():
    known = pl.DataFrame({"y": [1] * 100 + [0] * 100, "x": [0.1] * 10 + [0.6] * 100 + [0.1] * 90})
    live = pl.DataFrame({"x": [0.6] * 180 + [0.1] * 820})
    narrow = known.cast({"x": pl.Float32})
    found = pp.estimate_prevalence(narrow, live, truth="y", score="x")
    assert found["prevalence"].item() == pytest.approx(0.1)
    with pytest.warns(pp.PrevalenceWarning, match="no mix"):  # as from a model that is dead
        pp.estimate_prevalence(known, live.with_columns(x=0.1), truth="y", score="x")
    with pytest.warns(pp.PrevalenceWarning, match="left out 1 row of the live"):
        pp.estimate_prevalence(known, live.vstack(live.clear(1)), truth="y", score="x")


def test_little_evidence_rules_little_out():
    def ends(validation, live):
        found = pp.estimate_prevalence(validation, live, truth="y", score="x", threshold=2.2)
        return found.select("^prevalence_.*$", "^precision_.*$").row(0)

    assert ends(VALIDATION, pl.DataFrame({"x": [2.3, 0, 0]})) == (0, 1, 0, 1)
    useless = VALIDATION.with_columns(pl.col("x").shuffle(1))
    with pytest.warns(pp.PrevalenceWarning, match="do not tell the classes apart"):
        assert ends(useless, scored(20_000, 0.3, 5)) == (0, 1, 0, 1)


def test_a_perfect_model_is_not_biased_down():
    random = np.random.default_rng(3)
    known = pl.DataFrame({"y": np.arange(2000) < 1000}).with_columns(
        x=pl.col("y") * 9 + random.normal(size=2000)
    )
    days = np.arange(60).repeat(20_000)
    live = pl.DataFrame({"day": days, "x": random.normal(9 * (random.random(len(days)) < 0.002))})
    found = pp.estimate_prevalence(known, live, truth="y", score="x", by="day")
    assert found["prevalence"].mean() == pytest.approx(0.002, rel=0.08)


def test_a_validation_set_that_says_nothing():
    for validation, message in (
        (VALIDATION.filter("y"), "no negative row"),
        (VALIDATION.with_columns(x=1), "are equal"),
    ):
        with pytest.raises(pp.PrevalenceError, match=message):
            estimated(VALIDATION, validation)
    useless = estimated(VALIDATION, VALIDATION.with_columns(pl.col("x").reverse()))
    assert useless.select("prevalence_lower", "prevalence_upper").row(0) == (0, 1)
    assert useless["prevalence"].item() is None


def test_an_invalid_label_raises_or_is_left_out():
    clean = VALIDATION.cast({"y": pl.Int32})
    rows = clean.vstack(clean.head(1).with_columns(y=pl.lit(2, pl.Int32)))
    with pytest.raises(pp.InvalidValueError, match="has the label '2'"):
        estimated(VALIDATION, rows)
    assert_frame_equal(estimated(VALIDATION, rows, strict=False), estimated(VALIDATION, clean))


def _judged(seed, size, prevalence):
    """Synthetic grades of two models' answers. The judge is the more lenient with model 2."""
    first = scored(size, prevalence, seed).with_columns(model=1)
    second = scored(size, prevalence, seed + 1, shift=1).with_columns(pl.col("x").round(), model=2)
    return pl.concat([first, second])


def test_each_group_can_have_its_own_validation_rows():
    validation = _judged(1, 2000, 0.5)
    live = _judged(3, 5000, 0.3)
    alone = pl.concat(
        estimated(live.filter(model=model), validation.filter(model=model), threshold=2)
        for model in (1, 2)
    )
    for dtype in (pl.Int32, pl.Float64, pl.String):
        rows = live.cast({"model": dtype})
        found = estimated(rows, validation, by="model", threshold=2)
        assert_frame_equal(found.drop("model"), alone)
    assert found["prevalence"].to_list() == pytest.approx([0.3, 0.3], abs=0.03)


@pytest.mark.filterwarnings("ignore:.*no mix")
def test_validation_rows_are_pooled_only_if_that_is_asked():
    rows = _judged(1, 500, 0.5)
    pooled = estimated(rows, rows.drop("model"), by="model")
    assert_frame_equal(estimated(rows, rows, by="model", match=[]), pooled)
    assert not estimated(rows, rows, by=pl.col("model") * 1).equals(pooled)
    with pytest.warns(pp.PrevalenceWarning, match=r"null for .*`match=\[\]`"):
        estimated(rows.with_columns(model=7), rows, by="model")
    with pytest.raises(pp.OptionError, match="in `by=` too"):
        estimated(rows, rows, match="model")


@pytest.mark.parametrize("kept", [pl.col("model") == 1, (pl.col("model") == 1) | pl.col("y")])
def test_a_group_without_validation_rows_of_both_classes_is_null(kept):
    rows = _judged(1, 500, 0.5)
    with pytest.warns(pp.PrevalenceWarning, match="null for '2'"):
        found = estimated(rows, rows.filter(kept), by="model", match="model", threshold=2)
    assert found["rows"].to_list() == [500, 500]
    assert found["prevalence"].is_null().to_list() == [False, True]
    assert found["precision_upper"][1] is None
