"""Parquet, Arrow and JSON, whose columns carry their own types."""

import gzip
import io

import polars as pl
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.read.samples import EXPECTED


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
