"""Published confidence limits, wherever a table puts them."""

from pathlib import Path

import polars as pl
import pytest

import polars_prevalence as pp


@pytest.mark.parametrize(
    "header", ["95% CI", "Sensitivity 95% CI", "CI (sens)", "Confidence interval"]
)
@pytest.mark.parametrize(
    ("rate", "cell"), [("90%", "74,4 - 96,5"), ("0.9", "(74.4%; 96.5%)"), ("0.9", "[0.744, 0.965]")]
)
def test_limits_in_a_column_of_their_own(read, header, rate, cell):
    found = read({"Sens": [rate], header: [cell], "Spec": [0.9]})
    assert found.select(header, "sensitivity_lower", "sensitivity_upper").row(0) == (
        cell,
        0.744,
        0.965,
    )


def test_limits_under_bare_headers_and_with_a_windows_dash(run):
    plain = "sens,sens_lower,sens_upper,spec,spec_lower,spec_upper\n.7,.6,.8,.95,.9,.98\n"
    asked = ["-p", "10%", "-m", "ppv", "--confidence", "0.95"]
    expected = run(plain, *asked).frame["ppv_lower"].item()
    bare = plain.replace("sens_", "").replace("spec_", "")
    for content in (bare, "sens,spec\n.7 (.6\x96.8),.95 (.9\x96.98)\n"):
        assert run(content, *asked).frame["ppv_lower"].item() == expected


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Prevalence,Prevalence 95% CI", "5%,1%-9%"),
        ("Prevalence,95% CI", "0.05,0.01 to 0.09"),
        ("Prevalence (%),95% CI", "5,(1-9)"),
        ("Prevalence per 1000,95% CI", "50,10-90"),
        ("Prevalence", "5% (1%-9%)"),
    ],
)
def test_limits_of_a_prevalence_in_one_column(run, header, cells):
    asked = "-m", "ppv", "--confidence", "0.95"
    Path("s.csv").write_text(f"{header}\n{cells}\n")
    study = pp.counts(tp=90, fn=10, fp=10, tn=990).at(0.05, limits=(0.01, 0.09))
    expected = pytest.approx(list(pl.select(study.interval("ppv")).item().values()))
    for result in (
        run(f"tp,fn,fp,tn,{header}\n90,10,10,990,{cells}\n", *asked),
        run("tp,fn,fp,tn\n90,10,10,990\n", *asked, "--scenarios", "s.csv"),
    ):
        assert result.frame["ppv", "ppv_lower", "ppv_upper"].row(0) == expected


LIMITS_OF_PPV = "-m", "ppv", "--confidence", "0.95"


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("fpr,fpr_lower,fpr_upper", "0.005,0.003,0.008"),
        ("1 - Specificity,lower,upper", "0.005,0.003,0.008"),
        ("False positive rate (%),FPR LCL,FPR UCL", "0.5%,0.3,0.8"),
        ("fpr,FPR 95% CI", "0.5%,0.3-0.8"),
        ("fpr", "0.5% (0.3-0.8)"),
        ("fpr ‰,lower,upper", "5,3,8"),
        ("spec,sp_lo,sp_hi", "0.995,0.992,0.997"),
    ],
)
def test_limits_of_an_error_rate_or_under_a_short_name(run, header, cells):
    rest = "sens,sens_lower,sens_upper,prevalence,prev_lower,prev_upper\n"
    result = run(f"{header},{rest}{cells},0.9,0.8,0.95,0.1,0.05,0.2\n", *LIMITS_OF_PPV)
    plain = "spec,spec_lower,spec_upper," + rest.replace("prev_", "prevalence_")
    expected = run(f"{plain}0.995,0.992,0.997,0.9,0.8,0.95,0.1,0.05,0.2\n", *LIMITS_OF_PPV)
    names = ["ppv", "ppv_lower", "ppv_upper"]
    assert result.frame[names].row(0) == pytest.approx(expected.frame[names].row(0))
    assert result.frame["ppv_lower"].item() < 0.9


def test_ratios_of_errors_are_counts(scan):
    assert scan("fnr,fpr\n3/10,1/20\n")["tp", "fn", "fp", "tn"].row(0) == (7, 3, 1, 19)


def test_an_unreadable_error_rate_keeps_its_text(run):
    result = run("sens,fpr\n0.9,0.05\n0.9,low\n", "-p", "0.1", "-m", "ppv", "--no-strict")
    assert result.frame["fpr", "ppv"].rows() == [("0.05", pytest.approx(2 / 3)), ("low", None)]
    assert "1 row had an invalid value" in result.stderr


def test_limits_that_are_not_recognised_are_noted(run):
    table = "tp,fp,fn,tn,prevalence,{}\n7,1,3,19,0.1,0.05,0.2,0.3\n"
    said = run(table.format("rate_low,rate_high,x"), *LIMITS_OF_PPV).stderr
    assert "'rate_low', 'rate_high' look like limits" in said
    assert "--column prevalence_lower=NAME" in said
    of_a_rate = "sensitivity_prediction_lower,sensitivity_prediction_upper,x"
    assert not run(table.format(of_a_rate), *LIMITS_OF_PPV).stderr
    assert not run(table.format("rate_low,rate_high,rate"), *LIMITS_OF_PPV).stderr
    assert not run(table.format("rate_low,rate_high,x"), "-m", "ppv").stderr


@pytest.mark.parametrize(
    ("header", "cells", "level"),
    [
        ("Sens (90% CI)", "0.9 (0.8-0.95)", "90%"),
        ("Sens", "90% (99% CI 80-95)", "99%"),
        ("Sens", "0.9 [CI 90%: 0.8 to 0.95]", "90%"),
        ("Sens,80% CI", "0.9,0.8-0.95", "80%"),
        ("Sens,CI", "0.9,90% CI 0.8-0.95", "90%"),
        ("Sens,Lower 99% CI,Upper 99% CI", "0.9,0.8,0.95", "99%"),
        ("Sens (95% CI)", "90% (80%-95%)", None),
        ("Sens", "90% (95% CI 80-95)", None),
        ("Sens", "90% (CI 80%-95%)", None),
        ("Sens (%)", "90 [CI: 80-95]", None),
        ("Sens", "27/30 = 90% (CI 80-95)", None),
    ],
)
def test_limits_are_as_printed_at_the_level_that_the_file_states(scan, header, cells, level):
    found = scan(f"{header},Spec\n{cells},0.9\n")
    confidence = int((level or "95%")[:2]) / 100
    assert pp.score(found, "fnr", confidence=confidence)["fnr_upper"].item() == pytest.approx(0.2)
    assert ("sensitivity_limits_level" in found) == (level is not None)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    "table",
    [
        "Test,Sensitivity,,Specificity,\n,%,95% CI,%,95% CI\nA,90,80-95,95,90-99\n",
        ",Sens,,,Spec,,\nTest,Estimate,Lower,Upper,Estimate,Lower,Upper\nA,.9,.8,.95,.95,.9,.99\n",
        "Test,Sens,,Spec,\n,,95% CI,,95% CI\nA,.9,.8-.95,.95,.9-.99\n",
        "Test,Sens,,,Spec,,\n,Value (%),LCL,UCL,Value (%),LCL,UCL\nA,90,80,95,95,90,99\n",
    ],
)
def test_limits_under_a_header_of_two_rows(scan, request, table, is_large):
    if is_large:
        request.getfixturevalue("small_blocks")
    scored = pp.score(scan(table), ["fnr", "fpr"], confidence=0.95)
    assert scored["Test"].to_list() == ["A"]
    found = scored.select("fnr", "fnr_lower", "fnr_upper", "fpr", "fpr_lower", "fpr_upper")
    assert found.row(0) == pytest.approx((0.1, 0.05, 0.2, 0.05, 0.01, 0.1))


def test_a_first_row_of_data_is_not_taken_for_part_of_the_header(scan):
    assert scan("sens,spec,\n0.9,0.8,low\n").to_dicts() == [
        {"sens": 0.9, "spec": 0.8, "column_3": "low"}
    ]


def test_a_limit_under_a_rates_own_header_is_not_taken_for_the_rate(scan):
    with pytest.raises(pp.InvalidValueError, match="'Lower' in column 'Sens'"):
        scan("Sens,,Spec,\nLower,Upper,Lower,Upper\n0.8,0.9,0.7,0.8\n")
