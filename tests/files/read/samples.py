"""A small synthetic table, and ways to save tables as workbooks."""

import openpyxl
import polars as pl

HEADER = ["name", "tp", "fp", "fn", "tn"]

CLEAN = "id,tp,fp,fn,tn\n007,27,1,3,79\nMüller €,8000,12,5,1200\nc,5,0,0,9\n"

EXPECTED = pl.read_csv(CLEAN.encode(), schema_overrides={"id": pl.String})


def workbook(table, change=lambda sheet: None, path="t.xlsx"):
    """Save rows as a workbook, after `change` has had the sheet."""
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


def workbook_of_sheets(path, **sheets):
    """Save a workbook with a sheet of rows for each keyword."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path
