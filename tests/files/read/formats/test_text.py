"""Text in any usual encoding and layout gives the same table as a clean CSV file."""

import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._files.read import raw_table
from tests.files.read.samples import CLEAN, EXPECTED


@pytest.mark.parametrize(
    ("content", "note"),
    [
        *((CLEAN.replace(",", mark), "separator") for mark in ";\t|"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "separator ';'"),
        (CLEAN.replace(",", ", "), ""),
        (CLEAN.replace("\n", "\r\n"), ""),
        (CLEAN.replace("\n", "\r"), ""),
        (CLEAN.replace("\n", ",,\n"), ""),
        (CLEAN.replace("79\n", "79,\n"), ""),
        (CLEAN.replace("79\n", "79\n\n,,,,\n  \n") + "\n\n", ""),
        (CLEAN.rstrip(), ""),
        (CLEAN.encode("utf-8-sig"), ""),
        (CLEAN.encode("utf-16"), "utf-16"),
        (CLEAN.encode("utf-16-be"), "utf-16"),
        (CLEAN.encode("cp1252"), "Windows-1252"),
        (gzip.compress(CLEAN.encode("utf-16"), mtime=0), "utf-16"),
        ("Accuracy, by test; 2024\n\n" + CLEAN, "header in row 3"),
        (CLEAN.replace("tn\n", "tn\n,n,n,(n),[count]\n"), "units in row 2"),
        (CLEAN.replace("tn\n", "tn\n,-,-,-,-\n"), "units in row 2"),
        (CLEAN.replace("8000", '"8,000"'), "thousands"),
        (CLEAN + "Total,8032,13,8,1288\n", "totals in row 5"),
        (CLEAN + ",8032,13,8,1288\n", "totals in row 5"),
        (EXPECTED.write_ndjson(), "format jsonl"),
        (EXPECTED.write_ndjson().replace("\n", "\r"), "format jsonl"),
        (EXPECTED.write_json().encode("utf-16"), "utf-16"),
    ],
)
def test_forms_of_text(scan, caplog, content, note):
    assert_frame_equal(scan(content), EXPECTED)
    assert note in caplog.text if note else not caplog.text


@pytest.mark.parametrize(
    "rows",
    [
        '"a",27,1,3,79,\n"b",5,0,0,9,\n',
        '"a",27,1,3,79,""\n"b",5,0,0,9,""\n',
        '"1","a",27,1,3,79\n"2","b",5,0,0,9\n',
    ],
)
def test_a_trailing_separator_is_told_from_the_row_names_of_r(scan, rows):
    found = scan('"id","tp","fp","fn","tn"\n' + rows)
    assert found["id", "tp", "fp", "fn", "tn"].rows() == [("a", 27, 1, 3, 79), ("b", 5, 0, 0, 9)]


def test_a_header_under_too_many_titles(run):
    content = "a title\n" * 120 + "tp,fp,fn,tn\n7,1,3,19\n"
    assert "--header-row" in run(content, status=1).stderr
    assert run(content, "--header-row", 121).frame["tp"].to_list() == [7]


_name = st.text('ab é,;|\t"\n07', min_size=1, max_size=8).map(lambda text: f"x{text}x")

_row = st.tuples(_name, st.integers(0, 3_000_000), st.integers(0, 1000), st.integers(0, 1000))


@given(
    rows=st.lists(_row, min_size=1, max_size=60),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    thousands=st.sampled_from(["", ",", " ", "'"]),
    rate=st.sampled_from(["{fraction}", "{percent}%", "{percent} %", "{per_mille}/1000"]),
    title=st.sampled_from([[], [["A title, with; marks"], []]]),
    flags=st.tuples(*[st.booleans()] * 5),
)
def test_random_tables_come_back(
    tmp_path_factory, rows, separator, line_end, encoding, thousands, rate, title, flags
):
    commas, quoted, trailing, zipped, large = flags

    def written(n):
        text = rate.format(fraction=n / 1000, percent=n / 10, per_mille=n)
        return text.replace(".", ",") if commas else text

    table = [["Name", " TP", "SENS ", "spec"]]
    table += [
        [name, f"{n:,}".replace(",", thousands), written(a), written(b)] for name, n, a, b in rows
    ]
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if quoted or line_end == "\r" else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows(title + [row + [""] * trailing for row in table])
    content = text.getvalue().encode(encoding)
    path = tmp_path_factory.mktemp("random") / "t.csv"
    path.write_bytes(gzip.compress(content) if zipped else content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw_table, "SMALL_BYTES", 0 if large else 1 << 20)
        found = pp.scan(path).collect()
    assert found.rows() == [(name, n, a / 1000, b / 1000) for name, n, a, b in rows]


def test_utf8_with_a_damaged_byte_is_not_taken_for_windows_1252(scan):
    with pytest.raises(pp.PrevalenceError, match="not valid utf-8"):
        scan(CLEAN.encode() + b"caf\xe9,1,2,3,4\n")


def test_a_currency_under_the_header_is_a_unit(scan):
    assert scan("test,cost,sens,spec\n,$,,\na,2,0.9,0.8\n")["test"].to_list() == ["a"]
