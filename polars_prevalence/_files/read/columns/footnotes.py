"""Recognise the notes under a table: footnotes, sources, and the end of a Markdown code block."""

from __future__ import annotations

import re
from collections.abc import Collection

from polars_prevalence._files.read.raw_table import RawTable, is_filled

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
_WORD = re.compile(r"[^\W\d]{3}")  # three letters in a row
_AFTER_A_COMMA = re.compile(r" [^\W\d]")  # prose goes on with a space and a letter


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
    if not cells or (_NUMBER_START.match(cells[0].strip()) and not _WORD.search(cells[0])):
        return False
    if len(cells) == 2 and cells[0].rstrip().endswith(":"):  # "Source:", and then the source
        return not _NUMBER_START.match(cells[1].strip())
    return all(_AFTER_A_COMMA.match(cell) for cell in cells[1:])
