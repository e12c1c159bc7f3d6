"""Which column has which role, and which are left as they are."""

import json

import pytest

import polars_prevalence as pp


@pytest.mark.parametrize(
    "content",
    [
        "True Positive (TP),False Positive (FP),False Negative (FN),True Negative (TN)\n7,1,3,19\n",
        "TP,FP,FN,True Neg.\n7,1,3,19\n",
        "sensitivity_estimate,specificity_estimate\n0.7,0.95\n",
        "Sensitivität (%);Spezifität (%)\n70,0;95,0\n",
        "Sensibilité;Spécificité\n0,7;0,95\n",
        "Sensibilidad,Especificidad\n70%,95%\n",
        "TP,Cases,TN,Controls\n7,10,19,20\n",
        "Cut-off,Sensitivity,1 - Specificity\n3.5,.700,.050\n",
        "sens,spec\n70%*,95%†\n",
        "sens,spec\n700‰,950‰\n",
        '"tp"\t"fp"\t"fn"\t"tn"\n"first"\t7\t1\t3\t19\n',
        json.dumps([{"sens": 0.7, "spec": 0.95, "more": {}}], indent=2),
        '{"sens": 0.7, "spec": 0.95, "more": {}}\n',
    ],
)
def test_usual_headers_layouts_and_cells(run, content):
    scored = run(content, "-p", "10%", "-m", "ppv,npv", name="t.txt").frame
    assert scored["ppv", "npv"].row(0) == pytest.approx((70 / 115, 855 / 885))


def test_columns_that_are_not_used_stay_as_they_are(scan):
    text = "note,tp,fp,fn,tn,Sens,spec,sens_lower,note\n"
    text += ' 1e5 ,1,2,3,4,see text,95,?!,"a ""b""\nc"\n5" x,1,2,3,4,,,,7" y\n'
    found = scan(text)
    assert found.drop("tp", "fp", "fn", "tn").rows() == [
        (" 1e5 ", "see text", 95, "?!", 'a "b"\nc'),
        ('5" x', None, None, None, '7" y'),
    ]
    assert pp.score(found)["sensitivity"].to_list() == [0.25, 0.25]


def test_rates_are_read_only_in_rows_without_counts(scan):
    found = scan("tp,fp,fn,tn,sens,spec\n1,2,3,4,see text,\n,,,,90%,95%\n")
    assert found["sens"].to_list() == ["see text", "90%"]
    assert pp.score(found)["sensitivity"].to_list() == [0.25, 0.9]


def test_counts_that_contradict_the_rates(run):
    content = "tp,fp,fn,tn,sens,spec\n7,1,3,19,0.7,0.95\n7,3,1,19,0.7,0.95\n"
    assert "contradict the printed rates in row 3." in run(content).stderr


@pytest.mark.parametrize(
    ("header", "cells", "is_agreement"),
    [
        ("PPA,NPA", "7/10,19/20", True),
        ("Positive Percent Agreement (PPA),Negative Percent Agreement (NPA)", "70,95", True),
        ("Sensitivity (PPA),NPA (95% CI)", "0.7,95% (76-99)", True),
        ("Se,Sp", "0.7,0.95", False),
        ("Clinical sensitivity,Clinical specificity", "0.7,0.95", False),
    ],
)
def test_further_names_of_the_rates(run, header, cells, is_agreement):
    result = run(f"A title\n{header}\n{cells}\n", "-p", "10%", "-m", "ppv")
    assert result.frame["ppv"].item() == pytest.approx(70 / 115)
    assert ("is not accuracy" in result.stderr) == is_agreement


def test_those_names_give_way_to_the_usual_ones(run, scan):
    assert "no column for sensitivity" in run("spec,SE\n0.9,0.01\n", status=1).stderr
    assert scan("sens,spec,PPA,NPA\n0.7,0.9,1/2,1/2\n").rows() == [(0.7, 0.9, "1/2", "1/2")]
    assert scan("tp,fp,fn,tn,PPA,NPA\n1,2,3,4,x,y\n").rows() == [(1, 2, 3, 4, "x", "y")]


@pytest.mark.parametrize(
    "content",
    [
        "tp,cases,tn,controls,sens,spec\n7,10,20,21,0.7,0.95\n8,9,30,33,0.89,0.91\n",
        "fn,cases,fp,controls,sens,spec\n3,10,1,21,70,95\n1,9,3,33,89,91\n",
        "Total Positive,Total Negative,True Positive,True Negative\n10,21,7,20\n9,33,8,30\n",
        "TP,FP,Total positives,Total negatives,Sens,Spec\n7,1,10,21,70%,95%\n8,3,9,33,89%,91%\n",
    ],
)
def test_totals_complete_the_counts_even_beside_rates(run, content):
    counts = "tp,fp,fn,tn\n7,1,3,20\n8,3,1,30\n"
    asked = "-p", "10%", "-m", "ppv", "--confidence", "0.95"
    for verb in ("score", "pool"):
        found, expected = (run(text, *asked, verb=verb) for text in (content, counts))
        names = ["ppv", "ppv_lower", "ppv_upper"]
        assert found.frame[names].rows() == expected.frame[names].rows()
        assert "contradict" not in found.stderr


def test_a_row_without_its_totals_uses_its_rates(run):
    content = "tp,cases,tn,controls,sens,spec\n7,10,19,20,0.7,0.95\n7,,19,20,0.5,0.95\n"
    assert run(content, "-m", "fnr", "-p", "0.1").frame["fnr"].to_list() == pytest.approx(
        [0.3, 0.5]
    )


def test_totals_that_contradict_the_rates(run):
    content = "tp,cases,tn,controls,sens,spec\n7,10,19,20,0.7,0.95\n7,20,19,20,0.7,0.95\n"
    assert "contradict the printed rates in row 3." in run(content).stderr


def test_totals_of_the_tests_results_are_not_taken_for_cases(run):
    header = "TP,TN,Total Positive,Total Negative"
    result = run(f"{header},sens,spec\n7,19,8,22,0.7,0.95\n", "-p", "10%", "-m", "ppv")
    assert result.frame["ppv"].item() == pytest.approx(70 / 115)
    assert "'Total Negative' are not used" in result.stderr
    refused = run("TP,FP,Total Positive,Total Negative\n7,1,8,22\n", status=1)
    assert "--column 'cases=Total Positive'" in refused.stderr


def test_priors_become_numbers(scan):
    found = scan("tp,fp,fn,tn,tp_prior,fp_prior,fn_prior,tn_prior\n1,2,3,4,0.5,1.5,2.5,3.5\n")
    assert found.row(0)[4:] == (0.5, 1.5, 2.5, 3.5)
