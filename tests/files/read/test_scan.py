"""`scan` as a whole: its arguments, its overrides, its errors and several files at once."""

import gzip
import io
import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._cli.display import with_flags
from polars_prevalence._tables.naming import temporary_prefix
from tests.files.read.samples import CLEAN, EXPECTED


def test_a_clean_file_needs_no_note(scan, caplog):
    assert_frame_equal(scan(CLEAN), EXPECTED)
    assert not caplog.text


def test_every_detection_has_an_override(scan):
    text = "tp:fp:fn\nid:TP:FP:FN:TN\nЖ:1.000:1:1:1\nTotal:1.000:1:1:1\n".encode("cp1251")
    found = scan(
        text,
        "t.jsonl",
        format="csv",
        encoding="cp1251",
        separator=":",
        header_row=2,
        decimal=",",
        keep_rows=True,
    )
    assert found.select("id", "TP").rows() == [("Ж", 1000), ("Total", 1000)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (bytes(range(256)) * 4, "binary"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (b"PAR1\x15\x04 and no more", "damaged or cut short"),
        (b"PK\x03\x04 and no more", "not a whole workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged or cut short"),
        (b'{"tp": 1, "fp": 2}\n{"tp": 1, "f', "damaged or cut short"),
        (CLEAN[:-5], "cut short"),
        (CLEAN + '"unclosed,1,2\n', "quote"),
        (CLEAN.encode("utf-16")[:-1], "--encoding"),
        (CLEAN.encode() + b"\xff,1,1,1,1\n", "--encoding"),
        ("id,sens,spec\na,0,9,0,95\n", "row 2 of the file has 5 cells"),
        ("tp;fp;fn;tn\n8.125;1;1;1\n", "--decimal"),
        ("tp,fp,fn,tn\n8.000,1,1,1\n", "--decimal"),
        ("sens %,spec %\n0.9,0.95\n", "--no-percent"),
        ("tp,tp,fp,fn\n1,2,3,4\n", "two columns are headed 'tp'"),
        ("sens,recall,spec\n1,1,1\n", "could each be"),
        (",".join(f"c{n}" for n in range(20_000)) + "\n", "over the limit of 16,384"),
    ],
    ids=range(19),
)
def test_one_clear_message(scan, content, message):
    with pytest.raises(pp.PrevalenceError) as raised:
        scan(content)
    assert re.fullmatch(rf"\S*t\.csv: [^\n]*{message}[^\n]*", with_flags(str(raised.value)))


def test_several_files_and_partitions(tmp_path):
    for folder, text in (
        ("lot=007/year=2023", "sens,spec\n0.9,0.8\n"),
        ("lot=a%2Fb/year=2024", "Recall %;Spec;x\n70;0,6;y\n"),
    ):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "part.csv").write_text(text)
        (tmp_path / folder / "_SUCCESS").touch()
    for path in (tmp_path, tmp_path / "**" / "*.csv"):
        scored = pp.score(pp.scan(path), "youden").select("lot", "year", "x", "youden").collect()
        assert scored.rows() == [
            ("007", 2023, None, pytest.approx(0.7)),
            ("a/b", 2024, "y", pytest.approx(0.3)),
        ]
    assert pp.scan(sorted(tmp_path.rglob("*.csv"), reverse=True)).collect()["x"].to_list() == [
        "y",
        None,
    ]
    with pytest.raises(pp.PrevalenceError, match="no such file"):
        pp.scan(tmp_path / "*.parquet")


@pytest.mark.parametrize(
    "mistake",
    [
        {"columns": ["sens"]},
        {"columns": {"tp": 1}},
        {"columns": {"tp": pl.col("a") + 1}},
        {"percent": 1},
        {"percent": [pl.col("sens")]},
        {"numbers": [5]},
        {"numbers": pl.col("a") * 2},
        {"format": 5},
        {"sheet": 1.5},
        {"encoding": 5},
        {"separator": 5},
        {"decimal": 5},
        {"header_row": "2"},
        {"keep_rows": "False"},
        {"strict": "False"},
    ],
)
def test_an_option_of_the_wrong_type_is_named(scan, mistake):
    with pytest.raises(pp.PrevalenceError, match=f"`{next(iter(mistake))}=` must") as raised:
        scan(CLEAN, **mistake)
    assert isinstance(raised.value, TypeError)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"columns": {"hits": "tp"}}, "not a role"),
        ({"columns": {"tp": "hits"}}, "no column 'hits'"),
        ({"percent": ["tp"]}, "cannot be a percentage"),
        ({"numbers": "cost"}, "no column 'cost'"),
        ({"numbers": pl.col("cost")}, "not among 'id'"),
        ({"format": "stata"}, "must be one of"),
        ({"encoding": "hex"}, "unknown encoding"),
        ({"encoding": "utf\0"}, "unknown encoding"),
        ({"separator": "::"}, "one character"),
        ({"decimal": ";"}, "must be '.' or ','"),
        ({"header_row": 0}, "counted from 1"),
        ({"header_row": 9}, "no row 9"),
    ],
    ids=range(12),
)
def test_an_option_with_a_wrong_value_is_refused(scan, mistake, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        scan(CLEAN, **mistake)


@pytest.mark.parametrize("path", [None, 5, [5], b"t.csv", io.StringIO(CLEAN), EXPECTED])
def test_what_is_not_a_path_is_refused(path):
    with pytest.raises(pp.PrevalenceError, match=r"^an input is ") as raised:
        pp.scan(path)
    assert isinstance(raised.value, TypeError)


def test_a_files_content_is_not_its_path():
    with pytest.raises(pp.PrevalenceError, match="not its content"):
        pp.scan(CLEAN * 100)


def test_columns_are_named_or_selected_by_expressions(scan):
    found = scan(
        "Se,spec,cost_a,cost_b,lot\n90%,0.8,1.5,2,007\n",
        columns={"sensitivity": pl.col("Se")},
        numbers=pl.selectors.starts_with("cost"),
    )
    assert found.rows() == [(0.9, 0.8, 1.5, 2, "007", 0.9)]


@pytest.mark.parametrize("write", ["write_csv", "write_parquet", "write_ndjson", "write_excel"])
def test_a_column_that_is_named_like_a_temporary_one_is_kept(scan, write):
    prefix = temporary_prefix([])
    frame = EXPECTED.with_columns(pl.col("id").alias(prefix + end) for end in ("row", "shown_tp"))
    buffer = io.BytesIO()
    getattr(frame, write)(buffer)
    assert_frame_equal(scan(buffer.getvalue(), "t.dat"), frame)
