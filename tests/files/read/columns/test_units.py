"""Percentages and other units, from a header, a row of units or an option."""

from pathlib import Path

import pytest

import polars_prevalence as pp


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Sensitivity (%),Specificity %\n90,95%\n", {}),
        ("sens,spec\n%,%\n90,95\n", {}),
        ("sens,spec\n90,76/80\n", {"percent": True}),
        ("sens,spec\n90,0.95\n", {"percent": ["sensitivity"]}),
        ("sens (%),spec (%)\n0.9,0.95\n", {"percent": False}),
        ("Sensitivity (95% CI),Spec\n0.9 (0.8-1),0.95\n", {}),
        ("Se ;Sp\n0,9;0,95\n", {"columns": {"sensitivity": "se", "specificity": "Sp"}}),
    ],
)
def test_percent_and_named_columns(scan, text, options):
    scored = pp.score(scan(text, **options), ["fnr", "fpr"])
    assert scored.select("fnr", "fpr").row(0) == pytest.approx((0.1, 0.05))


@pytest.mark.parametrize(
    "column",
    [
        *(f"Prevalence {unit}\n20" for unit in ("(‰)", "(per thousand)", "..per.1000.")),
        *(f"Prevalence{unit}\n2000" for unit in (" per 10^5", " /10⁵", "_per_100k")),
        *(f"Prevalence per 100 000\n{cell}" for cell in ('"2,000"', "2 000")),
        "Prévalence (pour mille)\n20",
        "prevalence\n,,%\n2",
    ],
)
def test_units_of_prevalence(run, command, column):
    header, value = column.rsplit("\n", 1)
    run(f"sens,spec,{header}\n0.5,0.99,{value}\n", "-m", "ppv", "-o", "once.csv")
    twice = command("score", "once.csv", "-m", "ppv").frame
    assert twice["ppv", "ppv_scored"].row(0) == pytest.approx([100 / 198] * 2)


@pytest.mark.parametrize(
    ("table", "flags", "noted"),
    [
        ("sens (%),spec (%),prevalence (%)\n0.9,0.99,0.5", ["--no-percent"], True),
        ("sens,spec,prevalence per 1000\n0.9,0.99,0.5", ["--no-percent"], True),
        ("sens,spec,prevalence\n90,99,0.5", ["--percent"], True),
        ("sens,spec,prevalence\n0.9,0.99,0.5\n0.9,0.99,2%", [], True),
        ("sens (%),spec (%),prevalence\n90,99,0.5", [], True),
        ("sens,spec,prevalence\n90,99,50%", ["--percent"], False),
        ("sens,spec,prevalence\n0.9,0.99,0.5", [], False),
    ],
)
def test_a_prevalence_that_may_be_a_percentage_is_noted(run, table, flags, noted):
    result = run(table + "\n", "-m", "ppv", *flags)
    assert result.frame["ppv"][0] == pytest.approx(90 / 91)
    assert ("so 0.5 is 50%" in result.stderr) == noted


def test_fractions_headed_as_percent_beside_a_prevalence_in_percent(run):
    Path("s.csv").write_text("Prevalence (%)\n0.2\n")
    flags = "-m", "ppv", "--no-percent", "--percent-in", "prevalence"
    for result in (
        run("sens (%),spec (%),prevalence (%)\n0.9,0.99,0.2\n", *flags),
        run("sens (%),spec (%)\n0.9,0.99\n", *flags, "--scenarios", "s.csv"),
    ):
        assert result.frame["ppv"].item() == pytest.approx(180 / (180 + 998))


def test_percentages_are_not_a_study_of_100_people(run):
    content = "TP (%),FP (%),FN (%),TN (%)\n35,5,15,45\n"
    result = run(content, "-m", "ppv", "--confidence", "0.95")
    assert result.frame["ppv", "ppv_lower"].row(0) == (0.875, None)
    assert "limits are null" in result.stderr


@pytest.mark.parametrize(("cell", "noted"), [("0.85", True), ("0.85%", False), ("0", False)])
def test_a_fraction_among_percentages_is_noted(scan, caplog, cell, noted):
    scan(f"sens (%),fpr (%)\n90,5\n{cell},0.5\n")
    assert caplog.text.count("has bare numbers below 1") == noted


def test_fractions_that_are_said_to_be_percentages_get_a_note(run):
    said = run("sens,spec\n0.9,0.8\n1.2,0.7\n", "-p", "1%", "--percent").stderr
    assert "'sens' has bare numbers below 1" in said
