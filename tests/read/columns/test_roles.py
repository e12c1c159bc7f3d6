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
