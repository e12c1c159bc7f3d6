"""Verdicts: an interval against one bar or two."""

import polars as pl
import pytest

import polars_prevalence as pp

pytestmark = pytest.mark.usefixtures("backend")


def test_verdicts():
    test = pp.counts(tp=27, fn=3, fp=0, tn=80).at(0.05)

    def verdict(metric, **bars):
        return pl.select(test.verdict(metric, **bars))[f"{metric}_verdict"].item()

    assert verdict("ppv", at_least=0.8) == "uncertain"
    assert [verdict("sensitivity", at_least=bar) for bar in (0.7, 0.9, 0.97)] == [
        "pass",
        "uncertain",
        "fail",
    ]
    assert [verdict("sensitivity", at_most=bar) for bar in (0.7, 0.9, 0.97)] == [
        "fail",
        "uncertain",
        "pass",
    ]
    assert verdict("sensitivity", at_least=0.5, at_most=0.9) == "uncertain"
    assert pl.select(pp.rates(0.9, 0.9).verdict("youden", at_least=0.1)).item() is None


def test_a_limit_that_equals_its_bar_meets_it_despite_rounding():
    test = pp.rates(0.8, 0.9, sensitivity_limits=(0.7, 0.9))
    assert 1 - 0.7 > 0.3
    assert pl.select(test.verdict("fnr", at_most=0.3)).item() == "pass"
    assert pl.select(test.verdict("fnr", at_most=0.2999)).item() == "uncertain"


@pytest.mark.parametrize(
    ("ceiling", "is_met"), [(0.3, True), (0.3 - 1e-13, True), (0.3 - 1e-9, False)]
)
@pytest.mark.filterwarnings("ignore:no algorithm qualifies")
def test_a_verdict_a_threshold_and_a_search_judge_a_bar_alike(ceiling, is_met):
    table = pl.DataFrame({"threshold": 1.0, "sensitivity": 0.7, "specificity": 0.9})
    test = pp.rates(0.8, 0.9, sensitivity_limits=(0.7, 0.9))
    rule = {"maximize": "youden", "at_most": {"fnr": ceiling}}
    assert (pl.select(test.verdict("fnr", at_most=ceiling)).item() == "pass") == is_met
    assert pp.best_threshold(table, **rule)["threshold"].count() == is_met
    assert pp.best_algorithms(table, prevalence=0.1, dependence=0, **rule)["rank"].count() == is_met


def test_bars_that_nothing_can_meet_are_refused():
    with pytest.raises(pp.PrevalenceError, match=r"no ppv is at least 0\.9 and at most 0\.5"):
        pp.counts().verdict("ppv", at_least=0.9, at_most=0.5)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("ceiling", ["ceiling", 0.8])
def test_bars_in_columns_that_nothing_could_meet_are_invalid(ceiling):
    bars = pl.DataFrame({"floor": [0.6, 0.9], "ceiling": 0.8})

    def verdicts(strict):
        study = pp.counts(tp=700, fn=300, fp=5, tn=95, strict=strict)
        verdict = study.verdict("sensitivity", at_least="floor", at_most=ceiling)
        return bars.select(verdict).to_series().to_list()

    assert verdicts(strict=False) == ["pass", None]
    errors = (pp.PrevalenceError, pl.exceptions.InvalidOperationError)
    with pytest.raises(errors, match=r"both bars: at least 0\.9 and at most 0\.8"):
        verdicts(strict=True)
