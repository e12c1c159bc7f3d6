"""Totals and other rows that stand among a table's data."""

from pathlib import Path

import pytest

import polars_prevalence as pp
from polars_prevalence._files.read.file_table import FileTable
from polars_prevalence._files.read.options import ReadOptions
from polars_prevalence._files.storage.inputs import find_files
from polars_prevalence._files.storage.storage_options import StorageSettings
from tests.files.read.samples import CLEAN, EXPECTED, HEADER, workbook


def test_a_test_called_total_is_scored_with_a_word(scan, caplog):
    assert scan(CLEAN + "Total,30,1,0,79\n").height == 4
    assert "row 5 looks like a total" in caplog.text
    assert "delete it" in caplog.text
    assert scan("id,sens,spec\na,0.9,0.9\nb,0.8,0.9\nTotal,1.7,1.8\nSource: us,,\n")[
        "id"
    ].to_list() == ["a", "b"]


FOOTNOTES = [
    "* Estimated\n",
    "Source: the makers,,,,\n",
    "Note: adults, not children\n",
    "TP: true positive; FP: false positive\n",
    "a) Not verified\n† Other\n",
    "All tests were run on frozen serum.\n",
    "\nCompiled in May 2024\nContact\n",
    "```\n\nHope this helps, do ask\n",
    "(3 rows)\n",
]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("footnote", FOOTNOTES)
def test_footnotes_are_left_out(scan, caplog, request, footnote, large):
    if large:
        request.getfixturevalue("small_blocks")
    assert scan(CLEAN + "Total,8032,13,8,1288\n" + footnote).rows() == EXPECTED.rows()
    assert "left out the notes in row" in caplog.text
    assert "left out the totals in row 5" in caplog.text


def test_footnotes_can_be_kept(scan):
    assert scan(CLEAN + "* Estimated\n", keep_rows=True)["id"][-1] == "* Estimated"


def test_a_footnote_in_a_column_of_numbers(scan):
    assert scan("```csv\nsens,spec\n0.9,0.8\n```\n").rows() == [(0.9, 0.8)]
    assert scan("sens,spec\n0.9,0.8\nSource: us\n").rows() == [(0.9, 0.8)]


def test_a_footnote_in_a_workbook(tmp_path):
    path = workbook([HEADER, ["a", 7, 1, 3, 19], [], ["* Estimated"]], path=tmp_path / "t.xlsx")
    assert pp.scan(path).collect().rows() == [("a", 7, 1, 3, 19)]


@pytest.mark.parametrize(
    "row",
    ["Test Z,,,,", "Acme Rapid Antigen Kits Inc.,,,,", "Acme: Rapid,,,,", "* Starred,1,2,3,4"],
)
def test_a_last_test_is_no_footnote(scan, caplog, row):
    assert scan(f"{CLEAN}{row}\n").height == 4
    assert not caplog.text


def test_a_markdown_table(run):
    content = "| id | sens | spec |\n|:---|---:|:--:|\n| a | 0.7 | 0.95 |\n"
    assert run(content, "-p", "10%", "-m", "ppv").frame["ppv"].to_list() == [
        pytest.approx(70 / 115)
    ]


@pytest.mark.parametrize("label", ["Subtotal (95% CI)", "Adults Total"])
def test_subtotals_are_left_out(scan, caplog, label):
    content = (
        f"id,tp,fp,fn,tn\na,1,2,3,4\nb,5,6,7,8\n{label},6,8,10,12\n"
        f"Total antibody,1,1,1,1\nd,2,2,2,2\n{label},3,3,3,3\nGrand Total,9,11,13,15\n"
    )
    assert scan(content)["id"].to_list() == ["a", "b", "Total antibody", "d"]
    assert "totals in row 4, 7" in caplog.text


def test_blank_rows_are_dropped_in_a_partition_too(tmp_path):
    (tmp_path / "site=a").mkdir()
    (tmp_path / "site=a" / "t.csv").write_text(CLEAN + ",,,,\n,8032,13,8,1288\n", "utf-8")
    assert pp.scan(tmp_path).collect().drop("site").rows() == EXPECTED.rows()


PREDICTIONS = "site,y,pred\n" + "a,1,1\na,0,1\nb,1,0\nb,0,0\nb,1,1\n"


@pytest.mark.parametrize("foot", ["Total,3,3\n", "Total,,\n", "```\n", "\nSource: the lab\n"])
def test_the_foot_of_predictions_is_no_group(run, command, foot):
    asked = "--truth", "y", "--predicted", "pred", "--by", "site"
    expected = run(PREDICTIONS, *asked, verb="evaluate")
    found = run(PREDICTIONS + foot, *asked, verb="evaluate")
    assert found.stdout == expected.stdout
    assert "left out the" in found.stderr


def test_the_foot_of_live_rows_is_no_group(command):
    Path("v.csv").write_text("y,score\n" + "1,0.9\n1,0.7\n1,0.3\n0,0.6\n0,0.2\n0,0.1\n" * 20)
    Path("live.csv").write_text("site,score\n" + "a,0.9\na,0.2\na,0.1\n" * 10 + "Total,12\n")
    asked = "--validation", "v.csv", "--truth", "y", "--score", "score", "--by", "site"
    assert command("monitor", "live.csv", *asked).frame["site"].to_list() == ["a"]


def test_a_doubtful_total_of_predictions_is_kept_with_a_word(run):
    asked = "--truth", "y", "--predicted", "pred", "--by", "site"
    result = run(PREDICTIONS + "Total,1,0\n", *asked, verb="evaluate")
    assert "Total" in result.frame["site"]
    assert "row 7 looks like a total" in result.stderr


@pytest.mark.parametrize("last", ["* great,pos,pos,", "Note: late,,pos,", "Note: late,,,\n,,pos,"])
def test_rows_of_prose_with_a_label_are_data(tmp_path, last):
    (tmp_path / "t.csv").write_text(f"text,y,pred,comment\nfine,pos,neg,\n{last}\n")
    [file] = find_files(tmp_path / "t.csv", StorageSettings(None))
    frame = FileTable(file, ReadOptions(expected=["y", "pred"])).frame.collect()
    assert frame["pred"][-1] == "pos"


@pytest.mark.parametrize(
    ("second_row", "is_data"),
    [(":--,---,--:", False), ("(id),-,-", False), ("-,no,no", True), ("(a),no,no", True)],
)
def test_a_rule_or_units_above_labels(run, second_row, is_data):
    content = f"id,y,pred\n{second_row}\nb,yes,yes\nc,no,no\n"
    result = run(
        content, "--truth", "y", "--predicted", "pred", "--positive", "yes", verb="evaluate"
    )
    assert result.frame["tn"].item() == (2 if is_data else 1)


def test_a_first_row_of_minus_signs_is_a_true_negative(run):
    asked = "--truth", "y", "--predicted", "pred", "--positive", "+"
    assert run("y,pred\n-,-\n+,+\n", *asked, verb="evaluate").frame["tn"].item() == 1


STUDIES = {
    "A": "A,a,1,2,3,4\nA,b,5,6,7,9\n",
    "B": "B,c,2,1,1,7\n",
    "C": "C,d,4,0,1,3\nC,e,9,1,1,2\n",
}
SUMS = {"A": "6,8,10,13", "B": "2,1,1,7", "C": "13,1,2,5"}


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("label", ["All studies", "Overall", "Total", "Combined", ""])
@pytest.mark.parametrize("place", ["under", "above", "last"])
def test_a_subtotal_for_each_test(scan, request, label, place, large):
    if large:
        request.getfixturevalue("small_blocks")
    totals = [f"{test},{label},{sums}\n" for test, sums in SUMS.items()]
    pairs = list(zip(STUDIES.values(), totals, strict=True))
    body = {
        "under": [rows + total for rows, total in pairs],
        "above": [total + rows for rows, total in pairs],
        "last": [*STUDIES.values(), *totals],
    }[place]
    content = "test,study,tp,fp,fn,tn\n" + "".join(body) + "Total,,21,10,13,25\n"
    assert scan(content)["study"].to_list() == list("abcde")


def test_a_total_above_its_rows(scan):
    assert scan(CLEAN.replace("\n", "\nTotal,8032,13,8,1288\n", 1)).rows() == EXPECTED.rows()


def test_a_total_of_the_visible_rows(tmp_path):
    def hide(sheet):
        sheet.row_dimensions[3].hidden = True

    rows = [["a", 7, 1, 3, 19], ["b", 1, 1, 1, 1], ["c", 2, 2, 2, 2], ["Total", 9, 3, 5, 21]]
    path = workbook([HEADER, *rows], hide, tmp_path / "t.xlsx")
    assert pp.scan(path).collect()["name"].to_list() == ["a", "b", "c"]


def test_a_study_without_a_name_is_no_total(scan, caplog):
    assert scan("id,tp,fp,fn,tn\na,1,2,3,4\n,1,2,3,4\nb,2,2,2,2\n,9,9,9,9\n").height == 4
    assert not caplog.text


def test_one_of_many_unnamed_studies_may_be_a_sum_by_chance(scan):
    named = "a,1,0,0,1\nb,1,0,1,1\n"
    assert scan(f"id,tp,fp,fn,tn\n{named},2,0,1,2\n" + f"{named},5,1,1,9\n" * 3).height == 12
