"""A report shows no more of a file than its author sees or names, and uses what the file gives."""

from pathlib import Path

import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp
from tests.files.read.samples import workbook

TABLE = [
    ["test", "maker", "price", "margin", "tp", "fp", "fn", "tn"],
    ["Alpha", "Zenith", "secret-price", "secret-margin", 8, 1, 2, 9],
    ["secret-test", "Zenith", "secret-price", "secret-margin", 7, 2, 3, 8],
    ["Gamma", "Bolt", "secret-price", "secret-margin", 6, 3, 4, 7],
    ["Total", None, None, None, 21, 6, 9, 24],
]


@pytest.fixture
def page(command):
    def hide(sheet):
        sheet.column_dimensions["C"].hidden = True
        sheet.column_dimensions["D"].hidden = True
        sheet.row_dimensions[3].hidden = True

    def write(*flags):
        command("report", workbook(TABLE, hide), "-o", "r.html", *flags)
        return Path("r.html").read_text("utf-8")

    return write


def test_what_a_workbook_hides_stays_out(page):
    text = page()
    assert "Zenith" in text
    assert not any(word in text for word in ("secret", "price", '"Total"'))


def test_a_hidden_column_or_row_can_be_asked_for(page):
    text = page("--show", "price")
    assert "secret-price" in text
    assert not any(word in text for word in ("Zenith", "secret-margin", "secret-test"))
    assert "Zenith" not in page("--show", "")
    assert "secret-test" in page("--keep-rows")


def test_show_chooses_the_columns_of_a_frame(tmp_path):
    frame = pl.DataFrame(TABLE[1:2], schema=TABLE[0], orient="row")
    pp.report(frame, tmp_path / "r.html", show="maker")
    text = (tmp_path / "r.html").read_text("utf-8")
    assert "Zenith" in text
    assert "secret" not in text
    with pytest.raises(pp.PrevalenceError, match="absent"):
        pp.report(frame, tmp_path / "r.html", show="absent")


def test_cases_and_controls_beside_rates_give_limits(command):
    Path("t.csv").write_text(
        "test,sens,sens_lower,sens_upper,spec,cases,controls\n"
        'sized,0.8,,,0.9,300,"3,000"\nprinted,0.8,0.5,0.9,0.9,300,3000\nbare,0.8,,,0.9,,\n'
    )
    wilson = proportion_confint(240, 300, method="wilson")[0]
    asked = {"metrics": "sensitivity", "confidence": 0.95}
    scanned = pp.scan("t.csv").drop("sens_lower", "sens_upper")
    assert pp.score(scanned, **asked).collect()["sensitivity_lower"][0] == pytest.approx(wilson)
    with pytest.warns(pp.PrevalenceWarning, match="all limits are null"):  # they are totals
        pp.score(scanned.with_columns(studies=5), **asked)
    scored = command("score", "t.csv", "-m", "specificity", "--confidence", 0.95).frame
    assert scored["specificity_lower"].is_null().to_list() == [False, True, True]

    command("report", "t.csv", "-o", "r.html")
    text = Path("r.html").read_text("utf-8")
    assert f"[[0.8,{wilson:.10f}"[:-1] in text
    assert "[0.8,0.5,0.9]" in text
