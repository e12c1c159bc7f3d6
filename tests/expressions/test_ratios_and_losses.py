"""`compare`: ratios of proportions, and differences of the Brier score and the log loss."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp
from tests.rankings.test_clustered_rankings import MANY

ROWS = MANY.with_columns(first=pl.col("p") > 0.5, second=pl.col("q") > 0.5)
TESTS = pp.compare(pp.labels("y", "first"), pp.labels("y", "second"))
RANKINGS = pp.compare(pp.ranking("y", "p"), pp.ranking("y", "q"))


def test_a_ratio_from_separate_studies_is_where_movers_difference_reaches_zero(backend):
    both = pp.compare(pp.counts(tp=45, fn=5, fp=1, tn=9), pp.counts(tp=30, fn=10, fp=1, tn=9))
    low, high = proportion_confint(np.array([45, 30]), np.array([50, 40]), method="wilson")

    def limit(ratio, own, other, sign):
        return 0.9 - ratio * 0.75 + sign * np.hypot(0.9 - own, ratio * (other - 0.75))

    lower = optimize.brentq(limit, 0.5, 1.2, (low[0], high[1], -1))
    upper = optimize.brentq(limit, 1.2, 3, (high[0], low[1], 1))
    found = pl.select(both.ratio("sensitivity")).item()
    assert list(found.values()) == pytest.approx([1.2, lower, upper, None])


def test_paired_selection_rates_have_the_delta_methods_error(backend):
    first, second = (ROWS[name].to_numpy() for name in ("first", "second"))
    error = ((first != second).sum() / first.sum() / second.sum()) ** 0.5
    found = ROWS.select(TESTS.ratio("apparent_prevalence")).item()
    assert found["estimate"] == pytest.approx(first.sum() / second.sum())
    assert np.log(found["upper"] / found["lower"]) / 2 / 1.96 == pytest.approx(error, rel=0.03)


def test_a_paired_rates_ratio_has_the_p_value_of_its_difference():
    ratio, difference = ROWS.select(TESTS.ratio("recall"), TESTS.difference("recall")).row(0)
    assert 0 < ratio["p_value"] == difference["p_value"]


def test_a_ratio_at_zero_and_without_evidence():
    none = pp.counts(tp=0, fn=20, fp=1, tn=9)
    some = pp.counts(tp=10, fn=10, fp=1, tn=9)
    low = pl.select(pp.compare(none, some).ratio("sensitivity")).item()
    high = pl.select(pp.compare(some, none).ratio("sensitivity")).item()
    assert (low["lower"], high["upper"]) == (0, np.inf)
    assert 0 < low["upper"] == pytest.approx(1 / high["lower"])
    bare = pl.select(pp.compare(some, pp.rates(0.25, 0.9)).at(0.1).ratio("sensitivity")).item()
    assert list(bare.values()) == [2, None, None, None]


@pytest.mark.parametrize(
    ("name", "loss"), [("brier", metrics.brier_score_loss), ("log_loss", metrics.log_loss)]
)
def test_a_difference_of_losses_at_a_prevalence(name, loss):
    y = ROWS["y"].to_numpy()
    weights = np.where(y, 0.05 / y.sum(), 0.95 / (~y).sum())
    first, second = (loss(y, ROWS[model].to_numpy(), sample_weight=weights) for model in "pq")
    each_moved = pp.compare(*(pp.ranking("y", model).at(0.05) for model in "pq"))
    found = ROWS.select(RANKINGS.at(0.05).difference(name)).item()
    assert found["estimate"] == pytest.approx(first - second)
    assert ROWS.select(each_moved.difference(name)).item() == found
    assert ROWS.select(RANKINGS.difference(name, prevalence=0.05)).item() == found


def test_paired_losses_have_nearly_the_paired_t_interval():
    errors = [((ROWS["y"] - ROWS[model]) ** 2).to_numpy() for model in "pq"]
    lower, upper = stats.ttest_rel(*errors).confidence_interval()
    found = ROWS.select(RANKINGS.difference("brier")).item()
    assert found["lower"] < lower < upper < found["upper"]
    assert found["upper"] - found["lower"] < 1.15 * (upper - lower)

    apart = pp.compare(pp.ranking("y", "p"), pp.ranking(pl.col("y") * 1, "q"))
    separate = ROWS.select(apart.difference("brier")).item()
    assert separate["lower"] < found["lower"] < found["upper"] < separate["upper"]


def test_equal_models_still_get_an_interval_with_width():
    found = ROWS.with_columns(q="p").select(RANKINGS.difference("brier")).item()
    assert found["lower"] < found["estimate"] == 0 < found["upper"]


def test_paired_losses_need_one_prevalence():
    with pytest.raises(pp.PrevalenceError, match="different prevalences"):
        pp.compare(pp.ranking("y", "p").at(0.1), pp.ranking("y", "q")).difference("brier")
