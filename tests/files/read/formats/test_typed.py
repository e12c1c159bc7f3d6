"""Parquet, Arrow and JSON, whose columns carry their own types."""

import gzip
import io
import json
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.files.read.samples import EXPECTED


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


def test_nan_as_python_writes_it_in_json(scan):
    assert scan('{"id": "a \\" NaN", "sens": NaN, "spec": 0.9}\n').rows() == [
        ('a " NaN', None, 0.9)
    ]


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("write", [json.dumps, as_json_lines])
@pytest.mark.parametrize("name", ["spec", "tn"])
def test_a_boolean_among_numbers_is_named(scan, write, name):
    row = {"sens": 0.9, "spec": 0.8} if name == "spec" else {"tp": 1, "fp": 2, "fn": 3, "tn": 4}
    with pytest.raises(pp.InvalidValueError, match=f"row 2: 'false' in column '{name}'"):
        scan(write([row, {**row, name: False}]), "t.json")


@pytest.mark.parametrize("write", [json.dumps, as_json_lines])
def test_a_boolean_in_an_unused_column_is_kept(scan, write):
    rows = [{"sens": 0.9, "spec": 1, "lot": lot, "new": True} for lot in (7, True)]
    assert scan(write(rows), "t.json").rows() == [(0.9, 1, "7", True), (0.9, 1, "true", True)]


@pytest.mark.parametrize("value", [True, date(2024, 1, 2)])
@pytest.mark.parametrize("name", ["spec", "fpr", "prevalence per 1000"])
def test_a_column_of_booleans_or_dates_is_no_rate(tmp_path, name, value):
    others = {"spec": 0.8} if name.startswith("prevalence") else {}
    pl.DataFrame({"sens": 0.9, **others, name: [value]}).write_parquet(tmp_path / "t.parquet")
    with pytest.raises(pp.InvalidValueError, match=f"row 1: .* in column '{name}' is not a rate"):
        pp.scan(tmp_path / "t.parquet")


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
@pytest.mark.parametrize("around", ["```json\n{}\n```\n", "// exported\n{}"])
def test_json_in_a_code_block_or_under_a_comment(scan, name, around):
    rows = [{"url": "https://example.org ```", "sens": 0.9, "spec": 0.8}]
    text = json.dumps(rows, indent=1) if name == "t.json" else as_json_lines(rows)
    assert scan(around.format(text), name).to_dicts() == rows
