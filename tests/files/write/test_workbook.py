"""What a sheet cannot hold is refused or written as text, and never changed."""

from datetime import date, datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

from tests.files.storage.sample_files import write_many


def test_too_many_rows_for_a_sheet_is_an_error_before_scoring(command, tmp_path):
    write_many(tmp_path / "big.parquet", 600_000, tn=-1)
    error = command("score", "big.parquet", "-p", "1%,2%", "-o", "o.xlsx", status=1).stderr
    assert "1,200,000 rows do not fit" in error


DAYS_TO_YEAR_10000 = 2_932_897


@pytest.mark.parametrize(
    ("value", "in_the_sheet"),
    [
        (pl.lit(Decimal("12345678901234567.89")), "12345678901234567.89"),
        (pl.lit(Decimal("0.1234567890123456")), "0.1234567890123456"),
        (pl.lit(Decimal("-1234567890123.45")), -1234567890123.45),
        (pl.lit(Decimal("0.95"), pl.Decimal(38, 20)), 0.95),
        (pl.lit(10**15), "1000000000000000"),
        (pl.lit(10**15 - 1), 10**15 - 1),
        (pl.lit(DAYS_TO_YEAR_10000).cast(pl.Date), "+10000-01-01"),
        (
            pl.lit(DAYS_TO_YEAR_10000).cast(pl.Date).cast(pl.Datetime("ms")),
            "+10000-01-01 00:00:00.000",
        ),
        (pl.lit(date(9999, 12, 31)), datetime(9999, 12, 31)),
        (pl.lit(date(1899, 12, 31)), "1899-12-31"),
        (pl.lit(None, pl.Date), None),
    ],
)
def test_a_value_that_excel_would_change_is_text(command, value, in_the_sheet):
    pl.select(value=value, sens=0.9, spec=0.9).write_parquet("t.parquet")
    command("score", "t.parquet", "-m", "youden", "-o", "o.xlsx")
    assert openpyxl.load_workbook("o.xlsx").active["A2"].value == in_the_sheet
