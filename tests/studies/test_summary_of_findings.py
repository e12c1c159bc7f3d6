"""`summary_of_findings`: whole people, with their limits, for counts and for pooled tests."""

import warnings

import polars as pl
import pytest

import polars_prevalence as pp
from tests.studies.simulation import head_to_head, simulated


def test_summary_of_findings():
    tests = pl.DataFrame(
        {
            "test": ["A", "B"],
            "tp": [95, None],
            "fn": 5,
            "fp": 10,
            "tn": 90,
            "sens": 0.625,
            "spec": 0.5,
        }
    )
    found = pp.summary_of_findings(tests, prevalence=[0.02, 0.2])
    assert found.columns == ["test", "outcome", "2%", "20%"]
    # Wilson's limits are 0.888 to 0.978 for 95 of 100, and 0.826 to 0.945 for 90 of 100.
    assert found["2%"][:4].to_list() == [
        "19 (18 to 20)",
        "1 (0 to 2)",
        "882 (809 to 926)",
        "98 (54 to 171)",
    ]
    assert sum(map(int, found["2%"][4:])) == 1000  # 12.5 and 7.5 are not both rounded up


def test_findings_name_numbered_groups_and_flag_a_doubtful_fit():
    studies = simulated(6).with_columns(cut=pl.Series([10] * 3 + [None] * 3))
    pooled = pp.pool(studies.with_columns(pl.col("fp") * pl.col("cut").is_null()), by="cut")
    with pytest.warns(pp.PrevalenceWarning, match="figures of '10'$"):
        table = pp.summary_of_findings(pooled, prevalence=0.1)
    assert table["test"].unique(maintain_order=True).to_list() == ["10", "(missing)"]


def test_errors_that_round_to_nothing_draw_a_warning():
    tests = pl.DataFrame({"test": ["Good", "Poor"], "tp": [990, 700], "fn": [10, 300]})
    tests = tests.with_columns(fp=50, tn=950)
    with pytest.warns(pp.PrevalenceWarning, match="of 'Good' round to 0.*raise `per=`"):
        found = pp.summary_of_findings(tests, prevalence=0.01)
    assert found["1%"][1] == "0 (0 to 0)"
    with warnings.catch_warnings(action="error"):
        pp.summary_of_findings(tests, prevalence=[0, 0.01], per=10_000)


def test_the_limits_have_the_level_asked_for():
    test = pl.DataFrame({"tp": 95, "fn": 5, "fp": 10, "tn": 90})
    found = pp.summary_of_findings(test, prevalence=0.5, confidence=0.5)
    # Wilson's 50% limits for 95 of 100 are 0.933 to 0.963.
    assert found["50%"][0] == "475 (467 to 481)"


def test_pooled_tests_show_their_studies_and_participants():
    studies = head_to_head(5).head(9)
    pooled = pp.pool(studies, covariate="test", study="study")
    found = pp.summary_of_findings(pooled, prevalence=0.1)
    assert found.columns == [
        "test",
        "outcome",
        "10%",
        "10% in a new setting",
        "studies",
        "participants",
    ]
    people = pl.sum_horizontal("tp", "fp", "fn", "tn").sum()
    expected = studies.group_by("test", maintain_order=True).agg(pl.len(), people)
    assert found.gather_every(4).select("test", "studies", "participants").rows() == expected.rows()


def test_pooled_tests_show_their_prediction_limits_too():
    pooled = pp.pool(simulated(7).with_columns(test=pl.Series(list("AAAAAAB"))), by="test")
    found = pp.summary_of_findings(pooled, prevalence=0.5, per=2000)["50% in a new setting"]
    lower, upper = pooled.select(pl.col("^sensitivity_prediction.*$") * 1000).row(0)
    assert found[0] == f"{lower:.0f} to {upper:.0f}"
    assert found[4:].is_null().all()  # one study shows nothing of other settings


@pytest.mark.parametrize(
    "options",
    [{"prevalence": []}, {"prevalence": "p"}, {"prevalence": 2}, {"per": 0.5}, {"confidence": 95}],
)
def test_mistakes(options):
    with pytest.raises(pp.PrevalenceError, match=next(iter(options))):
        pp.summary_of_findings(simulated(1), **{"prevalence": 0.1, **options})
