"""Write a table as one Excel sheet."""

from __future__ import annotations

import io
import math
from pathlib import Path
from typing import Any

import polars as pl

from polars_prevalence._errors import PrevalenceError, require

# Excel's limits.
_SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_SIGNIFICANT_DIGITS = 15
_FIRST_YEAR = 1901  # Excel starts at 1900, but wrongly takes that for a leap year
_LAST_YEAR = 9999

_DATE_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}


def check_rows(rows: int) -> None:
    """Refuse more rows than a sheet holds under its header."""
    if rows >= _SHEET_ROWS:
        raise PrevalenceError(
            f"{rows:,} rows do not fit in an Excel sheet, which holds {_SHEET_ROWS - 1:,} under "
            "its header: write .parquet or .csv"
        )


def write_sheet(frame: pl.DataFrame, path: Path) -> None:
    """Write an .xlsx workbook with one sheet. No text in it is a formula or a link."""
    check_rows(frame.height)
    if frame.width > _SHEET_COLUMNS:
        raise PrevalenceError(
            f"{frame.width:,} columns do not fit in an Excel sheet: write .parquet"
        )
    # The columns are numbered, since Polars would take a name such as ^a.*$ for a pattern.
    cells = pl.DataFrame(
        _storable(series.alias(str(index)), series.name) for index, series in enumerate(frame)
    )
    xlsxwriter = require("xlsxwriter", "excel")
    zipped = io.BytesIO()
    book = xlsxwriter.Workbook(zipped, {"tmpdir": path.parent, "constant_memory": True})
    sheet = book.add_worksheet("scored")
    bold = book.add_format({"bold": True})
    styles = [_date_style(book, dtype) for dtype in cells.dtypes]

    sheet.freeze_panes(1, 0)
    for column, (name, style) in enumerate(zip(frame.columns, styles, strict=True)):
        _write_text(sheet, 0, column, name, bold)
        least_width = 11 if style is None else 20
        sheet.set_column(column, column, min(max(len(name) + 2, least_width), 40))
    for row, values in enumerate(cells.iter_rows(), start=1):
        for column, value in enumerate(values):
            if isinstance(value, str) or value in (math.inf, -math.inf):
                _write_text(sheet, row, column, str(value))
            elif value is not None and value == value:  # null and NaN leave the cell empty
                sheet.write(row, column, value, styles[column])
    try:
        book.close()
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(str(error)) from None
    path.write_bytes(zipped.getbuffer())


def _date_style(book: Any, dtype: pl.DataType) -> Any:
    """The style that shows a column as dates or times, or None for any other type."""
    number_format = _DATE_FORMATS.get(dtype.base_type())
    return None if number_format is None else book.add_format({"num_format": number_format})


def _write_text(sheet: Any, row: int, column: int, text: str, style: object = None) -> None:
    """Write a cell that holds exactly this text."""
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own XML. As rich text, in three pieces, it is escaped.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text, style)


def _storable(series: pl.Series, name: str) -> pl.Series:
    """The column as it is if Excel has a type that holds all its values, and otherwise as text."""
    if _excel_holds(series):
        return series
    texts = series.cast(pl.String)
    if (texts.str.len_chars() > _CELL_CHARACTERS).any():
        raise PrevalenceError(
            f"column {name!r} has text longer than the {_CELL_CHARACTERS:,} characters "
            "of an Excel cell: write .parquet or .csv"
        )
    return texts


def _excel_holds(series: pl.Series) -> bool:
    """Whether every value can be an Excel number, date or Boolean, without being changed."""
    dtype = series.dtype
    if dtype.is_integer():
        return not (series.cast(pl.Float64).abs() >= 10.0**_SIGNIFICANT_DIGITS).any()
    if dtype.is_decimal():
        digits = series.cast(pl.String).str.replace_all(r"\D", "").str.strip_chars("0")
        return not (digits.str.len_chars() > _SIGNIFICANT_DIGITS).any()
    if isinstance(dtype, pl.Datetime) and dtype.time_zone is not None:
        return False
    if isinstance(dtype, pl.Date | pl.Datetime):
        return series.dt.year().is_between(_FIRST_YEAR, _LAST_YEAR).all()
    return dtype.is_float() or dtype == pl.Boolean
