"""Read .xls, .xlsb and .ods workbooks through calamine, which gives their values alone."""

from __future__ import annotations

from typing import IO

from polars_prevalence._errors import require
from polars_prevalence._files.read.formats.sheets import Book, Sheet


def open_other_workbook(file: IO[bytes]) -> Book:
    """Open a workbook, without yet reading any sheet's cells."""
    calamine = require("python_calamine", "excel")
    file.seek(0)
    workbook = calamine.load_workbook(file)

    def read_sheet(name: str, most_rows: int | None) -> Sheet:
        rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False, nrows=most_rows)
        sheet = Sheet()
        for number, values in enumerate(rows, 1):
            sheet.add_row(
                number, {column: value for column, value in enumerate(values, 1) if value != ""}
            )
        return sheet

    is_visible = {
        sheet.name: sheet.visible == calamine.SheetVisibleEnum.Visible
        for sheet in workbook.sheets_metadata
    }
    return Book(is_visible, read_sheet, formats_unseen=True)
