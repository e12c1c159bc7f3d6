"""Ways to save a file and read it back."""

import csv
import io
from pathlib import Path

import pytest

import polars_prevalence as pp
from polars_prevalence._files.read import raw_table


@pytest.fixture
def scan(tmp_path):
    """Save some text or bytes to a file, and read it with `pp.scan`."""

    def scan(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return pp.scan(tmp_path / name, **options).collect()

    return scan


@pytest.fixture
def read(tmp_path):
    """Save columns of cells as CSV, and read that with `pp.scan`."""

    def read(columns, **options):
        text = io.StringIO()
        csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
        (tmp_path / "t.csv").write_text(text.getvalue(), encoding="utf-8", newline="")
        return pp.scan(tmp_path / "t.csv", **options).collect()

    return read


@pytest.fixture
def run(command):
    """Save some text to a file, and run a command on it."""

    def run(content, *options, name="t.csv", verb="score", status=0):
        Path(name).write_text(content, "utf-8")
        return command(verb, name, *options, status=status)

    return run


@pytest.fixture
def small_blocks(monkeypatch):
    """So that small files take the path of large ones."""
    monkeypatch.setattr(raw_table, "SMALL_BYTES", 0)
