"""Limits from each kind of evidence: published limits, zero cells and an uncertain prevalence."""

import polars as pl
import pytest
from mpmath import betainc

import polars_prevalence as pp

pytestmark = pytest.mark.usefixtures("backend")


def c(tp, fn, fp, tn):
    return pp.counts(tp=tp, fn=fn, fp=fp, tn=tn)


def ends(expr, frame=None):
    found = (pl.select(expr) if frame is None else frame.select(expr)).item()
    return found["lower"], found["upper"]


def test_published_certainty_has_no_limits_anywhere(command):
    names = ["sens", "sens_lower", "sens_upper", "spec", "spec_lower", "spec_upper"]
    tests = pl.DataFrame(
        [(0.9, 0.8, 0.95, 1.0, 1.0, 1.0), (0.9, 0.9, 0.9, 0.9, 0.9, 0.9)], names, orient="row"
    )
    scored = pp.score(
        tests, ["ppv", "fpr", "verdict(ppv, at_least=0.05)"], prevalence=0.01, confidence=0.95
    )
    assert scored.select("ppv_lower", "fpr_upper", "ppv_verdict").row(0) == (None, None, None)
    assert scored["ppv_verdict"][1] == "pass"
    assert pp.plot.intervals(tests, prevalence=0.01).data["limited"].to_list() == [True, False]
    tests.write_csv("t.csv")
    assert "no width: 1." in command("score", "t.csv", "--confidence", "0.95").stderr


def test_zero_cells():
    uppers = [ends(test.at(0.01).interval("ppv"))[1] for test in (c(30, 0, 1, 79), c(27, 3, 1, 79))]
    assert uppers == pytest.approx([0.850, 0.837], abs=5e-4)
    test = c(27, 3, 0, 80).at(0.05)
    mirrored = ends(test.interval("ppv"))[0], ends(test.interval("fdr"))[1]
    assert mirrored == pytest.approx((0.504, 0.496), abs=5e-4)


def test_an_uncertain_prevalence():
    study = pl.select(tp=900, fn=100, fp=50, tn=9950)
    expected = ends(pp.counts().at(0.012, limits=(0.002, 0.02)).interval("ppv"), study)
    exact = ends(pp.counts().at(0.012).interval("ppv"), study)
    assert expected[0] == pytest.approx(0.26, abs=0.01)
    place = pl.DataFrame(
        {
            "prevalence": 0.012,
            "prevalence_lower": [0.002, None, 0.015],
            "prevalence_upper": [0.02, None, 0.02],
        }
    )
    table = study.join(place, how="cross")
    local = table.rename(lambda name: name.replace("prevalence", "local")).with_columns(
        prevalence_lower=0.5, prevalence_upper=0.6
    )
    for frame, how in (
        (study, {"prevalence": place}),
        (table, {}),
        (local, {"prevalence": "local"}),
        (local, {"prevalence": pl.col("local")}),
        (table.with_columns(pl.col("^prev.*$") * 100), {"percent": ["prevalence"]}),
    ):
        found = (
            pp.score(frame, "ppv", confidence=0.95, **how).select("ppv_lower", "ppv_upper").rows()
        )
        assert found == [pytest.approx(expected), pytest.approx(exact), (None, None)]
    elsewhere = pp.score(
        table.rename({"prevalence": "p"}), "ppv", prevalence=0.012, confidence=0.95
    )
    assert elsewhere.row(0)[-2:] == exact


SAMPLED = pl.DataFrame(
    {"y": [1] * 200 + [0] * 101, "s": [0.9] * 201 + [0.1] * 100, "w": [1] * 200 + [50] * 101}
)


@pytest.mark.parametrize(("fp", "tn"), [(1000, 2e8), (999, 2e8), (3, 50)])
def test_exact_limits_have_their_tail_probabilities(fp, tn):
    lower, upper = ends(c(1, 1, fp, tn).interval("fpr", method="exact"))
    tails = (
        betainc(fp, tn + 1, 0, lower, regularized=True),
        betainc(fp + 1, tn, 0, upper, regularized=True),
    )
    assert [float(tail) for tail in tails] == pytest.approx([0.025, 0.975], rel=1e-6)


def test_chi_square():
    assert ends(c(11, 9, 9, 11).interval("chi_square"))[0] == 0
    assert ends(pp.ranking("y", "s", weight="w").cut(0.9).interval("chi_square"), SAMPLED) == (
        None,
        None,
    )
