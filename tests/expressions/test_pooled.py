"""`pooled`: the test in a row of `pool`'s result, for every kind of row."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import special, stats

import polars_prevalence as pp

# Synthetic studies, as (review, tp, fp, fn, tn).
STUDIES = pl.DataFrame(
    [
        *(("fitted", *row) for row in [(45, 9, 5, 90), (30, 2, 12, 98), (60, 30, 2, 120)]),
        *(("fitted", *row) for row in [(20, 5, 9, 60), (70, 22, 4, 80)]),
        *(("separated", *row) for row in [(45, 0, 5, 90), (30, 0, 12, 98), (60, 0, 2, 120)]),
        ("one", 27, 4, 3, 76),
        ("one with a zero", 27, 0, 3, 80),
        ("failed", 0, 3, 0, 50),
    ],
    schema=["review", "tp", "fp", "fn", "tn"],
    orient="row",
)
METRICS = ["sensitivity", "fpr", "lr_positive", "lr_negative", "dor", "ppv", "npv", "f1", "mcc"]


@pytest.fixture(scope="module")
def reviews():
    with pytest.warns(pp.PrevalenceWarning, match="left out 1 row"):
        result = pp.pool(STUDIES, by="review")
    assert {"one_study", "separated", "failed"} < set(result["fit"])
    return result


def fields(frame, expr):
    return frame.select(expr).to_series().struct.unnest()


def large_review(correlation, sensitivity=0.9, specificity=0.8):
    """A row whose errors are so small, and studies so many, that the delta method is exact."""
    error = 0.001
    return pl.DataFrame(
        {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "logit_sensitivity_se": error,
            "logit_specificity_se": error,
            "logit_covariance": correlation * error**2,
            "studies": 100_000,
            "cases": 1e7,
            "controls": 1e7,
        }
    )


def delta_half_width(function, *rows):
    """The delta method on each row's two logits, with a numerical gradient."""
    logits = special.logit([[row["sensitivity"][0], row["specificity"][0]] for row in rows]).ravel()
    gradient = np.array(
        [
            function(*special.expit(logits + step)) - function(*special.expit(logits - step))
            for step in np.eye(len(logits)) * 1e-6
        ]
    ).reshape(-1, 2) / (2e-6)
    variance = 0
    for (by_a, by_b), row in zip(gradient, rows, strict=True):
        variance += (by_a * row["logit_sensitivity_se"][0]) ** 2
        variance += (by_b * row["logit_specificity_se"][0]) ** 2
        variance += 2 * by_a * by_b * row["logit_covariance"][0]
    return stats.norm.ppf(0.975) * variance**0.5


def half_width(frame, expr):
    found = frame.select(expr).item()
    return (found["upper"] - found["lower"]) / 2


@pytest.mark.parametrize("confidence", [0.95, 0.8])
def test_it_gives_the_limits_of_score(reviews, confidence):
    names = [name for name in METRICS if name != "sensitivity"]  # the table has that column
    scored = pp.score(reviews, names, prevalence=0.05, confidence=confidence)
    for name in names:
        found = fields(reviews, pp.pooled().at(0.05).interval(name, confidence=confidence))
        expected = scored.select(estimate=name, lower=f"{name}_lower", upper=f"{name}_upper")
        assert_frame_equal(found, expected, rel_tol=1e-12)
        assert found["lower"].is_null().equals(reviews["fit"] == "failed", check_names=False)


def test_a_fitted_rate_has_t_limits_on_its_logit(reviews):
    row = reviews.filter(review="fitted")
    reach = stats.t.ppf(0.95, 4) * row["logit_sensitivity_se"][0]
    lower, upper = special.expit(special.logit(row["sensitivity"][0]) + np.array([-reach, reach]))
    found = row.select(pp.pooled().interval("sensitivity", confidence=0.9)).item()
    assert (found["lower"], found["upper"]) == pytest.approx((lower, upper))


def test_a_separated_rate_has_the_exact_limit_of_all_its_people(reviews):
    found = reviews.filter(review="separated").select(pp.pooled().interval("specificity")).item()
    assert found == pytest.approx({"estimate": 1, "lower": 0.025 ** (1 / 308), "upper": 1})


def test_one_study_has_the_limits_of_its_own_counts(reviews):
    is_single = pl.col("review").str.starts_with("one")
    rows = reviews.filter(is_single).join(STUDIES, on="review")
    other = pp.counts(tp=40, fp=6, fn=10, tn=94)
    for name in METRICS:
        found, expected = (test.at(0.05).interval(name) for test in (pp.pooled(), pp.counts()))
        assert_frame_equal(fields(rows, found), fields(rows, expected), rel_tol=1e-9)
    found, expected = (
        pp.compare(test, other).ratio("lr_negative") for test in (pp.pooled(), pp.counts())
    )
    assert_frame_equal(fields(rows, found), fields(rows, expected), rel_tol=1e-9)


def test_verdicts(reviews, backend):
    verdicts = reviews.select("review", pp.pooled().verdict("specificity", at_least=0.97))
    assert dict(verdicts.rows()) == {
        "failed": None,
        "fitted": "uncertain",  # the average fails, but a new setting may not
        "one": "uncertain",
        "one with a zero": "uncertain",
        "separated": "uncertain",
    }


JOINS = {
    "serial": (pp.serial, lambda a, b, c, d: (a * c, 1 - (1 - b) * (1 - d))),
    "parallel": (pp.parallel, lambda a, b, c, d: (1 - (1 - a) * (1 - c), b * d)),
}
FORMULAS = {"youden": lambda a, b: a + b - 1, "lr_positive": lambda a, b: a / (1 - b)}


@pytest.mark.parametrize("correlation", [-0.5, 0, 0.7])
@pytest.mark.parametrize("name", FORMULAS)
def test_the_covariance_reaches_combinations_and_comparisons(name, correlation):
    rows = large_review(correlation), large_review(correlation / 2, 0.7, 0.95)
    frame = rows[0].join(rows[1], how="cross")
    first = pp.pooled()
    second = pp.pooled(suffix="_right")
    metric = FORMULAS[name]

    def check(expr, function):
        assert half_width(frame, expr) == pytest.approx(delta_half_width(function, *rows), rel=5e-3)

    check(first.interval(name), lambda a, b, c, d: metric(a, b))
    both = pp.compare(first, second)
    check(both.difference(name), lambda a, b, c, d: metric(a, b) - metric(c, d))
    if name == "lr_positive":
        check(both.ratio(name), lambda a, b, c, d: metric(a, b) / metric(c, d))
    for join, rates in JOINS.values():
        check(
            join(first, second, dependence=0).interval(name),
            lambda *x, rates=rates: metric(*rates(*x)),
        )
        twice = join(
            first, pp.pooled(), dependence=0
        )  # the same columns are one review, with one error
        check(twice.interval(name), lambda a, b, c, d, rates=rates: metric(*rates(a, b, a, b)))


def test_every_kind_of_row_can_be_combined_and_compared(reviews, backend):
    other = pp.counts(tp=40, fp=6, fn=10, tn=94)
    for expr in (
        pp.serial(pp.pooled(), other, dependence=0).at(0.01).interval("ppv"),
        pp.parallel(other, pp.pooled(), dependence=0.3).at(0.01).interval("npv"),
        pp.compare(pp.pooled(), other).at(0.01).difference("ppv"),
        pp.compare(pp.pooled(), other).ratio("lr_negative"),
    ):
        has_width = fields(reviews, expr).select(pl.col("lower") < pl.col("upper")).to_series()
        assert has_width.to_list() == [None if fit == "failed" else True for fit in reviews["fit"]]


def test_invalid_values_raise_or_give_null():
    row = large_review(0).with_columns(logit_sensitivity_se=-1.0)
    with pytest.raises(pl.exceptions.InvalidOperationError, match="logit_sensitivity_se"):
        row.select(pp.pooled().interval("sensitivity"))
    found = row.select(pp.pooled(strict=False).interval("sensitivity")).item()
    assert (found["lower"], found["upper"]) == (None, None)
    with pytest.raises(TypeError, match="suffix must be text"):
        pp.pooled(suffix=2)


def differing_settings(studies, seed):
    """Synthetic studies, and the true PPV at 20% in many further settings of the same kind."""
    random = np.random.default_rng(seed)
    logits = random.multivariate_normal([2, 2.2], [[0.5, -0.2], [-0.2, 0.8]], studies + 4000)
    a, b = (1 / (1 + np.exp(-logits))).T
    tp, tn = random.binomial(100, a[:studies]), random.binomial(200, b[:studies])
    table = pl.DataFrame({"tp": tp, "fn": 100 - tp, "fp": 200 - tn, "tn": tn})
    return table, (0.2 * a / (0.2 * a + 0.8 * (1 - b)))[studies:]


def test_a_verdict_on_a_pooled_test_is_about_a_new_setting():
    studies, elsewhere = differing_settings(90, seed=3)
    pooled = pp.pool(studies)
    asked = ["ppv", "verdict(ppv, at_least=0.6)", "sensitivity"]
    row = pp.score(pooled, asked, prevalence=0.2, confidence=0.95).row(0, named=True)
    assert row["ppv_lower"] > 0.6
    assert (elsewhere < 0.6).mean() > 0.25
    assert row["ppv_verdict"] == "uncertain"
    is_held = (row["ppv_prediction_lower"] < elsewhere) & (elsewhere < row["ppv_prediction_upper"])
    assert 0.93 < is_held.mean() < 0.99
    assert not any(name.endswith("_scored") for name in row)

    for test in (pp.pooled(), pp.from_columns(pooled)):
        assert pooled.select(test.at(0.2).verdict("ppv", at_least=0.6)).item() == "uncertain"
        assert pooled.select(test.at(0.2).verdict("ppv", at_least=0.15)).item() == "pass"
        fields = pooled.select(test.at(0.2).metrics(asked, confidence=0.95)).item()
        assert fields == pytest.approx({name: row[name] for name in fields})
        assert "sensitivity_prediction_lower" in fields

    pair = pp.serial(pp.pooled(), pp.counts(tp=9900, fn=100, fp=100, tn=9900), dependence=0)
    assert pooled.select(pair.interval("sensitivity")).item()["lower"] > 0.8
    assert pooled.select(pair.verdict("sensitivity", at_least=0.8)).item() == "uncertain"


def test_one_pooled_study_predicts_nothing_and_is_judged_as_its_counts_are():
    study, _ = differing_settings(1, seed=1)
    asked = {
        "metrics": ["ppv", "verdict(ppv, at_least=0.2)"],
        "prevalence": 0.2,
        "confidence": 0.95,
    }
    scored = pp.score(pp.pool(study), **asked)
    assert scored["ppv_prediction_lower"].item() is None
    assert scored["ppv_verdict"].item() == pp.score(study, **asked)["ppv_verdict"].item() == "pass"


@pytest.mark.filterwarnings("ignore:.*_scored")
def test_a_pooled_table_without_its_model_keeps_its_level_and_its_verdict():
    pooled = pp.pool(differing_settings(30, seed=3)[0], confidence=0.8)
    asked = {"metrics": ["fnr", "verdict(sensitivity, at_least=0.75)"], "confidence": 0.95}
    whole, bare = (pp.score(table, **asked) for table in (pooled, pooled.drop("logit_covariance")))
    assert bare["fnr_upper"].item() == pytest.approx(whole["fnr_upper"].item(), abs=0.003)
    assert whole["fnr_upper"].item() < 0.25
    assert bare["sensitivity_verdict"].item() == whole["sensitivity_verdict"].item() == "uncertain"
