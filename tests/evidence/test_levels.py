"""Published limits are converted to the level that is asked for. The studies are synthetic."""

from pathlib import Path

import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp

pytestmark = pytest.mark.filterwarnings("ignore:.*_scored")
STUDIES = [(27, 30), (80, 80), (3, 400), (0, 12)]


def wilson(hits, size, level):
    return pytest.approx(proportion_confint(hits, size, 1 - level, "wilson"), abs=1e-9)


def published(level):
    rows = [(x / n, *proportion_confint(x, n, 1 - level, "wilson")) for x, n in STUDIES]
    table = pl.DataFrame(rows, ["sens", "sens_lower", "sens_upper"], orient="row")
    return table.with_columns(pl.all().round(14), spec=0.9, spec_lower=0.8, spec_upper=0.95)


def limits(scored):
    return scored.select("^sensitivity_(scored_)?(lower|upper)$").rows()


@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
def test_wilson_limits_become_those_of_their_study_at_another_level(confidence):
    expected = [wilson(*study, confidence) for study in STUDIES]
    assert limits(pp.score(published(0.95), "sensitivity", confidence=confidence)) == expected

    at_90 = published(0.9)
    by_header = at_90.rename({"sens_lower": "Sens lower 90% CI", "sens_upper": "Sens upper 90% CI"})
    by_column = at_90.with_columns(sensitivity_limits_level=0.9)
    for table in (by_header, by_column):
        assert limits(pp.score(table, "sensitivity", confidence=confidence)) == expected
        chart = pp.plot.intervals(table, "sensitivity", confidence=confidence).data
        assert sorted(chart["lower"]) == pytest.approx(
            sorted(pair.expected[0] for pair in expected)
        )
    test = pp.rates(
        "sens", "spec", sensitivity_limits=("sens_lower", "sens_upper"), limits_level=0.9
    )
    found = at_90.select(test.interval("sensitivity", confidence=confidence).struct.unnest())
    assert found.select("lower", "upper").rows() == expected


def test_a_stricter_level_can_change_a_verdict():
    table = published(0.95).head(1)
    verdicts = [
        pp.score(table, "verdict(sensitivity, at_least=0.7)", confidence=level).item(0, -1)
        for level in (0.95, 0.999)
    ]
    assert verdicts == ["pass", "uncertain"]


def test_the_tables_own_columns_serve_only_at_their_level():
    table = published(0.95).rename(lambda name: name.replace("sens", "sensitivity"))
    assert pp.score(table, "sensitivity", confidence=0.95).equals(table)
    wider = pp.score(table, "sensitivity", confidence=0.99).head(1)
    assert wider.select("^sensitivity_.*_scored$").row(0) == wilson(27, 30, 0.99)


def test_a_file_states_the_level_in_a_header_or_in_its_cells(command):
    low, high = proportion_confint(27, 30, 0.1, "wilson")
    low_95, high_95 = proportion_confint(27, 30, 0.05, "wilson")
    files = [
        f"sens,Lower 90% CI,Upper 90% CI,spec\n0.9,{low},{high},0.9",
        f"sens,90% CI,spec\n0.9,{low}-{high},0.9",
        f"sens,spec\n0.9 (90% CI {low}-{high}),0.9\n0.9 (95% CI {low_95}-{high_95}),0.9",
        f"fnr (90% CI),spec\n0.1 ({1 - high}-{1 - low}),0.9",
    ]
    for text in files:
        Path("t.csv").write_text(text)
        command("score", "t.csv", "-m", "youden", "--confidence", "0.95", "-o", "again.csv")
        for table in (
            command("score", "t.csv", "-m", "sensitivity", "--confidence", "0.99").frame,
            command("score", "again.csv", "-m", "sensitivity", "--confidence", "0.99").frame,
            pp.score(pp.scan("t.csv"), "sensitivity", confidence=0.99).collect(),
        ):
            assert table[:, -2:].rows() == [wilson(27, 30, 0.99)] * table.height


@pytest.mark.parametrize("level", [0.95, 0.9])
def test_a_scored_table_is_read_again_at_the_right_level(level):
    table = published(level)
    if level != 0.95:
        table = table.with_columns(sensitivity_limits_level=level)
    once = pp.score(table, ["sensitivity", "specificity"], confidence=0.8)
    again = pp.score(once, "fnr", confidence=0.95)
    assert [(1 - upper, 1 - lower) for lower, upper in again[:, -2:].rows()] == [
        wilson(*study, 0.95) for study in STUDIES
    ]
