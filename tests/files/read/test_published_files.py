"""Two published tables, as their authors saved them."""

import logging

import openpyxl
import pytest
from polars.testing import assert_frame_equal


def test_the_coeliac_workbook_needs_no_flags(reference_folder, command):
    path = reference_folder / "as-saved" / "coeliac_review.xlsx"
    header, *rows = openpyxl.load_workbook(path).active.values
    scored = command("score", path).frame
    assert scored.columns[:63] == list(header)
    tables = [dict(zip(header, row, strict=True)) for row in rows]
    assert scored["sensitivity"].to_list() == [
        row["TP"] / (row["TP"] + row["FN"]) for row in tables
    ]
    assert scored["ppv"].to_list() == [row["TP"] / (row["TP"] + row["FP"]) for row in tables]


def test_the_bfarm_list_as_saved(reference_folder, reference, command, caplog):
    caplog.set_level(logging.WARNING)
    names = ["--column", "sensitivity=Sensitivität %", "--column", "specificity=Spezifität %"]
    options = ["-p", "0.1%", "--confidence", "0.95"]
    saved = command(
        "score", reference_folder / "as-saved" / "bfarm_antigentests.csv", *names, *options
    )
    clean = command("score", reference_folder / "data" / "bfarm_antigen.csv", *options)
    theirs = reference("expected/yardstick_bfarm")
    assert saved.frame["Test-ID"].to_list() == theirs["test_id"].to_list()
    for name in ("ppv", "npv"):
        assert saved.frame[name].to_numpy() == pytest.approx(theirs[f"{name}_at_0.001"].to_numpy())
    # The clean copy lacks the limits that were typed as "97,81, 99,69".
    limited = clean.frame["spec_lower"].is_not_null()
    assert_frame_equal(
        *(run.frame.filter(limited)["ppv_lower", "mcc_upper"] for run in (saved, clean))
    )
    assert "outside their own limits: 17" in clean.stderr
    assert "outside their own limits: 18" in saved.stderr
