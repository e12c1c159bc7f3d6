"""Recognise the rows that explain a table: its units, a legend of its labels, and footnotes."""

from __future__ import annotations

import re
from collections.abc import Collection

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.read.columns.header import column_names, placeholder_name
from polars_prevalence._files.read.raw_table import RawTable, is_filled
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.header_words import bare_end, normalized_header, says_interval

_UNIT_WORDS = (
    r"(?:in )?(?:%|‰|percent|pct)",
    r"per [\d,]+",  # per 100,000
    r"n|no\.?|#|counts?|numbers?",
    r"fraction|proportion|ratio|rate|0 ?[-–] ?1",
    r"cases|people|persons|patients|samples|tests|units?|text",
    r"(?:(?:point )?estimate|est\.?|value)(?:,? ?\(?%\)?)?|n ?/ ?n",
    r"9[059] ?% ?ci",  # 95% ci
)
_UNIT = re.compile(
    rf"[(\[]? ?(?:{'|'.join(_UNIT_WORDS)}) ?[)\]]?"  # one of those words, perhaps in brackets
    r"|[(\[][^\d]*[)\]]"  # any words in brackets, such as [mg/l]
)
_CURRENCY = re.compile(r"[(\[]?(?:[$€£¥]|USD|EUR|GBP|CHF)[)\]]?")

_WORD = re.compile(r"[^\W_]+|(?<!\w)[+-](?!\w)")
_DEFINITION = re.compile(r"[\w+-] ?[=:] ?[\w+-]")  # 1 = yes

_MOST_NOTES = 50

_NOTE_WORDS = (
    "notes?|footnotes?|sources?|abbreviations?|legend|key|comments?|nb"
    "|quellen?|anmerkung(?:en)?|hinweise?|fuentes?|notas?|remarques?"
)
# How a note starts, whatever follows.
_NOTE_START = re.compile(
    r"```|~~~"  # the end of a code block
    r"|[*†‡§¶©¹²³⁴-⁹ᵃ-ᵛ]+ ?\w"  # * Estimated
    r"|(?:#|//) "  # a program's comment
    rf"|(?:{_NOTE_WORDS}) ?:"  # Source: ...
    r"|\(\d+ rows?(?: affected)?\)$",  # how a database ends a result
    re.IGNORECASE,
)
# What a note has, and a test's name has not.
_PROSE = re.compile(
    r"\w ?(?:: | = )\w+\W+\w"  # TP: true positive
    r"|^(?:\S+ +){3,}\S*[a-z]{4}[.!?]$"  # a sentence, though not "Acme Test Kits Inc."
    r"|^[(\[]?[a-z0-9][)\].] \w+ \w"  # a) Not verified
)
# A cell that starts like a number: 27, .95 or -1.
_NUMBER_START = re.compile(r"[+-]?[.,]?\d")
_THREE_LETTERS = re.compile(r"[^\W\d]{3}")
_AFTER_A_COMMA = re.compile(r" [^\W\d]")  # prose goes on with a space and a letter


def find_units_row(
    rows: RawTable, used: list[str], named_by_row: Collection[str]
) -> tuple[list[int], dict[str, str]]:
    """The number of the first row, if it has nothing but units in the `used` columns, and those.

    The rule under a Markdown table's header, such as ``|:--|--:|``, counts as such a row.
    `named_by_row` are the columns that took their names from this row, so it has no unit for them.
    """
    row_number, cells = _first_row(rows)
    units = {name: cells[name] for name in used if name in cells and name not in named_by_row}
    words = _without_dashes(list(units.values()))
    if words:
        gives_units = all(_UNIT.fullmatch(word.casefold()) for word in words)
    elif named_by_row:
        gives_units = True  # the row is nothing but the rest of the header
    elif used:
        # A dash may mean "no unit" or a missing value. A test with no values would have a name.
        others = _without_dashes(list(cells.values()))
        gives_units = any(cells.values()) and all(map(_CURRENCY.fullmatch, others))
    else:
        gives_units = _gives_units_of_labels(cells, rows)
    return ([row_number], units) if gives_units else ([], {})


def names_from_second_row(rows: RawTable) -> dict[str, str]:
    """New names for the columns with an empty header, if the row below heads limits among them.

    Journals merge "Sensitivity" over several columns, and put "Estimate" and "95% CI" below it.
    Only the first of those columns has a header. The others are named here from the second row.
    """
    unnamed = [name for n, name in enumerate(rows.own_names, 1) if name == placeholder_name(n)]
    if not unnamed:
        return {}
    _, cells = _first_row(rows)
    headers = {name: cells[name] for name in unnamed if cells.get(name)}
    if not any(_is_header_of_limits(header) for header in headers.values()):
        return {}
    other_cells = [cell for cell in cells.values() if not _is_header_of_limits(cell)]
    if any(re.search(r"\d", cell) for cell in other_cells):
        # This row is data, in which a cell such as "low" may be a study's risk of bias.
        return {}
    distinct_names, _ = column_names([*rows.names, *headers.values()])
    return dict(zip(headers, distinct_names[len(rows.names) :], strict=True))


def _is_header_of_limits(cell: str) -> bool:
    """Whether a cell says "95% CI" or "Lower limit", say, and nothing else."""
    return bare_end(cell) is not None or (says_interval(cell) and not normalized_header(cell))


def _first_row(rows: RawTable) -> tuple[int, dict[str, str]]:
    """The number of the first row that is not blank, and the text of its cells by column."""
    if rows.head.is_empty():
        return 0, {}
    row = rows.head.row(0, named=True)
    cells = {name: str(row[name]).strip() for name in rows.own_names if row[name] is not None}
    return row[rows.row_column], cells


def _gives_units_of_labels(cells: dict[str, str], rows: RawTable) -> bool:
    """Judge the first row of a table of labels, where "no" is data and even a dash may be.

    It must have a dash in a column whose labels are not + and -, and any word must be in brackets.
    """
    words = _without_dashes(list(cells.values()))
    if not all(word[0] in "([" and _UNIT.fullmatch(word.casefold()) for word in words):
        return False
    dashed = [name for name, cell in cells.items() if cell and cell not in words]
    for name in dashed:
        is_sign = column(name).cast(pl.String).str.strip_chars().is_in(["+", "-"])
        if cells[name] == "-" and rows.collect(rows.frame.select(is_sign.sum())).item() > 1:
            return False
    return bool(dashed)


def _without_dashes(cells: list[str]) -> list[str]:
    """The cells that hold more than dashes and the colons of a Markdown rule."""
    return [cell for cell in cells if cell.strip(" -:")]


def find_legends(rows: RawTable, labels: Collection[str]) -> list[int]:
    """The numbers of the first and the last row, where they explain the `labels` columns.

    It raises for a row that has a legend in one of those columns and a label in another.
    """
    legends = []
    for end in (rows.head.head(1), rows.foot.tail(1)):
        for row in end.iter_rows(named=True):
            number = row[rows.row_column]
            filled = [name for name in labels if is_filled(row[name])]
            explained = [name for name in filled if _is_legend(rows, name, row[name])]
            if explained and explained != filled:
                cell = rows.describe_cell(number, explained[0], row[explained[0]])
                raise PrevalenceError(
                    f"{cell} looks like a legend: delete that row or, if it is data, "
                    "give `keep_rows=True`"
                )
            if explained and number not in legends:
                legends.append(number)
    return legends


def _is_legend(rows: RawTable, name: str, cell: object) -> bool:
    """Whether a cell stands once in its column, and names two of its labels or defines one."""
    if not isinstance(cell, str):
        return False
    words = set(_WORD.findall(cell.casefold()))
    if len(words) < 2:
        return False
    text = column(name).str.strip_chars().str.to_lowercase()
    query = rows.frame.select(
        times=(column(name) == cell).sum(), named=text.filter(text.is_in(words)).n_unique()
    )
    times, named = rows.collect(query).row(0)
    return bool(times == 1 and named >= (1 if _DEFINITION.search(cell) else 2))


def find_footnotes(rows: RawTable, used: Collection[str]) -> list[int]:
    """The numbers of the rows of notes at the foot of a table.

    Of the last rows, which each hold one run of text, these are the first that reads like a note
    and all after it. A test that has a name and no values does not read like one, and so stays.
    """
    foot = rows.foot.tail(_MOST_NOTES + 1)
    numbers = foot[rows.row_column].to_list()
    first_note = len(numbers)
    for index in reversed(range(1, len(numbers))):  # a table has at least one row of data
        row = foot.row(index, named=True)
        filled = [name for name in rows.own_names if is_filled(row[name])]
        texts = [str(row[name]) for name in filled]
        if not _is_one_run_of_text(texts):
            break
        text = texts[0].strip()
        if _NOTE_START.match(text):
            first_note = index
            continue
        is_set_apart = numbers[index] > numbers[index - 1] + 1 and len(text.split()) > 2
        if len(rows.own_names) > 1 and (is_set_apart or _PROSE.search(text)):
            first_note = index
        elif filled[0] in used:  # a value, or a label
            break
    return numbers[first_note:]


def _is_one_run_of_text(cells: list[str]) -> bool:
    """Whether a row's filled cells are one text, perhaps split at commas that were not quoted."""
    if not cells or (_NUMBER_START.match(cells[0].strip()) and not _THREE_LETTERS.search(cells[0])):
        return False
    if len(cells) == 2 and cells[0].rstrip().endswith(":"):  # "Source:", and then the source
        return not _NUMBER_START.match(cells[1].strip())
    return all(_AFTER_A_COMMA.match(cell) for cell in cells[1:])
