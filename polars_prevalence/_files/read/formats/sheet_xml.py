"""Read the XML of one sheet of an .xlsx workbook: values, formulas, merged and hidden cells.

openpyxl's reader gives a formula or its result, never both, and builds an object for each cell,
which takes three times as long. The elements are those of ECMA-376, part 1, section 18.3.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import IO, Any, TypeAlias
from xml.parsers import expat

from openpyxl.utils import column_index_from_string, range_boundaries

from polars_prevalence._files.read.formats.sheets import Sheet
from polars_prevalence._files.storage.formats import chunks

Interpret: TypeAlias = Callable[[str, str, str, str | None], Any]
"""Gives a cell's value from its type, its style's index, its stored text and any formula."""


def is_true(xml_boolean: str | None) -> bool:
    """Read an XML Boolean, which is 1, true, 0 or false. One that is absent is false."""
    return xml_boolean is not None and xml_boolean.strip() in ("1", "true")


def read_sheet_xml(source: IO[bytes], interpret: Interpret, most_rows: int | None) -> Sheet:
    """Read a sheet, or at least its first rows."""
    sheet = Sheet()
    row = column = 0
    values: dict[int, Any] = {}
    cell: dict[str, str] | None = None  # the attributes of the cell that is being read
    text = ""  # its stored text
    formula: str | None = None
    pieces: list[str] = []  # the characters since the last element began
    is_phonetic = False

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, values, cell, text, formula, is_phonetic
        pieces.clear()
        if tag == "v":  # half of all elements
            return
        name = tag if tag == "c" else tag.rpartition(":")[2]  # some programs write <x:c>
        if name == "c":
            cell, text, formula, is_phonetic = attributes, "", None, False
            address = attributes.get("r")
            column = (
                column_index_from_string(address.rstrip("0123456789")) if address else column + 1
            )
        elif name == "row":
            row, column, values = int(float(attributes.get("r", row + 1))), 0, {}
            if _is_hidden(attributes, "ht", "customHeight"):
                sheet.hidden_rows.add(row)
        elif name == "rPh":  # a guide to pronunciation, after the text
            is_phonetic = True
        elif name == "col" and _is_hidden(attributes, "width", "customWidth"):
            sheet.hidden_columns.update(range(int(attributes["min"]), int(attributes["max"]) + 1))
        elif name == "mergeCell":
            sheet.merged.append(range_boundaries(attributes["ref"]))

    def end(tag: str) -> None:
        nonlocal cell, text, formula
        name = tag if len(tag) == 1 else tag.rpartition(":")[2]
        if cell is None:
            if name == "row":
                sheet.add_row(row, values)
        elif name == "v" or (name == "t" and not is_phonetic):
            text += "".join(pieces)
        elif name == "c":
            values[column] = interpret(cell.get("t", "n"), cell.get("s", ""), text, formula)
            cell = None
        elif name == "f":
            formula = "".join(pieces)

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = pieces.append
    for block in chunks(source, 1 << 16):
        parser.Parse(block)
        if most_rows is not None and row > most_rows:
            return sheet
    parser.Parse(b"", True)
    return sheet


def _is_hidden(attributes: dict[str, str], size: str, custom: str) -> bool:
    """Whether a row or a run of columns is hidden, or has been dragged to a size of nothing."""
    default = 0 if is_true(attributes.get(custom)) else 1  # openpyxl omits a size of 0
    return is_true(attributes.get("hidden")) or float(attributes.get(size, default)) < 0.1
