"""An ordinary file gives the same result as a clean one, or a message that settles it."""

import csv
import gzip
import io
import logging
import re
from datetime import date

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._cli.flags import with_flags
from polars_prevalence._read.formats import (
    csv_layout,
    csv_repair,
    delimited,
)
from polars_prevalence._read.formats import text as text_step
from polars_prevalence._read.formats import workbook as workbook_step

CLEAN = "id,tp,fp,fn,tn\n007,27,1,3,79\nMüller €,8000,12,5,1200\nc,5,0,0,9\n"
EXPECTED = pl.read_csv(CLEAN.encode(), schema_overrides={"id": pl.String})


@pytest.fixture
def scan(tmp_path):
    def scan(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return pp.scan(tmp_path / name, **options).collect()

    return scan


@pytest.fixture
def small_blocks(monkeypatch):
    """So that small files take the path of large ones."""
    monkeypatch.setattr(delimited, "SMALL_BYTES", 0)


def test_a_clean_file_needs_no_note(scan, caplog):
    assert_frame_equal(scan(CLEAN), EXPECTED)
    assert not caplog.text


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


def test_typed_formats_and_wrong_extensions(scan):
    for write in (
        EXPECTED.write_parquet,
        EXPECTED.write_ipc,
        EXPECTED.write_ipc_stream,
        EXPECTED.write_excel,
    ):
        write(buffer := io.BytesIO())
        assert_frame_equal(scan(buffer.getvalue(), "x[1].dat"), EXPECTED)
        assert_frame_equal(scan(gzip.compress(buffer.getvalue()), "x.gz"), EXPECTED)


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


def test_a_test_called_total_is_scored_with_a_word(scan, caplog):
    assert scan(CLEAN + "Total,30,1,0,79\n").height == 4
    assert "row 5 looks like a total" in caplog.text
    assert scan("id,sens,spec\na,0.9,0.9\nb,0.8,0.9\nTotal,1.7,1.8\nSource: us,,\n").height == 3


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


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("tail", ["x" * 300_000, '"' + "x,y\n" * 2000])
def test_the_limit_on_a_rows_length(scan, monkeypatch, tail):
    for module in (text_step, delimited, csv_layout, csv_repair):
        monkeypatch.setattr(module, "MAX_LINE_BYTES", 2000)
    with pytest.raises(
        (pp.PrevalenceError, pl.exceptions.ComputeError), match="longer than the limit"
    ):
        scan(CLEAN + tail)


@pytest.mark.usefixtures("small_blocks")
def test_what_first_appears_late_in_a_large_file(scan, tmp_path, caplog):
    start = "id,sens,spec\n" + "007,0.5,0.25\n" * 200
    late = 'é,90%,"0,95"\n"two\nlines",27/30,n/a\n\n'
    found = scan((start + late + "a,1,1\n" * 100).encode("cp1252"))
    assert found[199:202].rows() == [
        ("007", 0.5, 0.25),
        ("é", 0.9, 0.95),
        ("two\nlines", 0.9, None),
    ]
    assert found.height == 302
    assert "'27/30' in column 'sens': only its rate is used" in caplog.text
    lazy = pp.scan(tmp_path / "t.csv")
    assert lazy.filter(pl.col("sens") == 1).select("id").head(3).collect().rows() == [("a",)] * 3
    assert lazy.head(201).filter(pl.col("sens") > 0.5).collect().height == 1
    assert lazy.select(pl.len()).collect().item() == 302
    with pytest.raises(
        (pp.PrevalenceError, pl.exceptions.ComputeError),
        match=r"data row 201 \(row 203 of the file\): 'abc'",
    ):
        scan(start + "\nx,abc,1\n" + "a,1,1\n" * 100)
    assert scan("id,tp,fp,fn,tn\n" + "a,1,2,3,4\n" * 300 + ",300,600,900,1200\n").height == 300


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
        patch.setattr(delimited, "SMALL_BYTES", 0 if large else 1 << 20)
        found = pp.scan(path).collect()
    assert found.rows() == [(name, n, a / 1000, b / 1000) for name, n, a, b in rows]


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


def test_text_cells_in_typed_files(tmp_path):
    frame = pl.DataFrame(
        {"sens": ["0.5"] * 300_000 + ["90%"], "spec": 0.9, "tags": [[1]] * 300_001}
    )
    frame.write_parquet(tmp_path / "t.parquet")
    assert pp.scan(tmp_path / "t.parquet").collect().tail(2).rows() == [
        (0.5, 0.9, [1]),
        (0.9, 0.9, [1]),
    ]
    (tmp_path / "t.jsonl").write_text(
        '{"sens": 0.5, "spec": 0.9}\n' * 500 + '{"sens": "90%", "spec": 1, "x": "007"}\n'
    )
    assert pp.scan(tmp_path / "t.jsonl").collect().tail(2).rows() == [
        (0.5, 0.9, None),
        (0.9, 1, "007"),
    ]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbooks(tmp_path, caplog):
    rows = [[None, "007", date(2024, 1, 2), 5, 1 / 3, 0.9]] * 150 + [
        [None, 12, None, 6, "85%", 0.9]
    ]
    table = [[], ["Table 1"], [None, "id", "day", "n", "Sens", "Spec"], *rows]
    path = workbook(tmp_path / "t.xlsx", Notes=[["Read me"]], Empty=[], Data=table)
    found = pp.scan(path).collect()
    assert found.tail(2).rows() == [
        ("007", date(2024, 1, 2), 5, 1 / 3, 0.9),
        ("12", None, 6, 0.85, 0.9),
    ]
    assert "sheet 'Data' of 3" in caplog.text
    assert "header in row 3" in caplog.text
    workbook(path, A=[["sens", "spec"], [0.1, 0.2]], B=[["sens", "spec"], [0.3, "oops"]])
    with pytest.raises(pp.PrevalenceError, match="choose with `sheet=`"):
        pp.scan(path)
    with pytest.raises(pp.PrevalenceError, match=r"row 2 of the file\): 'oops'"):
        pp.scan(path, sheet="B")
    assert pp.scan(path, sheet=1).collect().rows() == [(0.1, 0.2)]


def test_a_spreadsheets_error_cell_is_not_quietly_null(tmp_path):
    rows = [["Title"], [None, "sens", "spec", "x"], [None, 0.9, "#N/A", "#REF!"]]
    assert pp.scan(workbook(tmp_path / "t.xlsx", A=rows)).collect().rows() == [(0.9, None, "#REF!")]
    path = workbook(
        tmp_path / "t.xlsx", A=[[None, None, *r] for r in (*rows, [None, "#DIV/0!", 1])]
    )
    with pytest.raises(
        pp.PrevalenceError, match=r"row 4 of the file\): '#DIV/0!' in column 'sens'"
    ):
        pp.scan(path)


def test_nan_as_python_writes_it_in_json(scan):
    assert scan('{"id": "a \\" NaN", "sens": NaN, "spec": 0.9}\n').rows() == [
        ('a " NaN', None, 0.9)
    ]


def test_the_limits_on_a_workbook(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "tp", 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(pp.PrevalenceError, match="50,000,000 cells"):
        pp.scan(tmp_path / "t.xlsx")
    monkeypatch.setattr(workbook_step, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(pp.PrevalenceError, match="unpacks to over"):
        pp.scan(tmp_path / "t.xlsx")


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
