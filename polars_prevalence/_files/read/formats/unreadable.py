"""Recognise the formats that we do not read, so that the error can name them."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from polars_prevalence._errors import PrevalenceError

_FROM_SPREADSHEET = "open it in a spreadsheet, and save it as .xlsx or CSV"
_EXPORT = "export it as CSV or Parquet"
_COPY_TABLE = "copy its table into a spreadsheet, and save that as .xlsx or CSV"
_UNPACK = "unpack it, or compress it with gzip"


class _Format(NamedTuple):
    start: bytes  # a regular expression for how such a file starts
    name: str
    remedy: str


_BINARY_FORMATS = (
    _Format(rb"<stata_dta>", "a Stata file", _EXPORT),
    # Before Stata 13: the release, from 102 to 115, then the byte order, a 1 and a spare byte.
    _Format(rb"[\x66-\x73][\x00-\x02]\x01", "a Stata file", _EXPORT),
    _Format(rb"\x00{12}\xc2\xea\x81\x60", "a SAS file", _EXPORT),
    _Format(rb"HEADER RECORD\*{7}LIB", "a SAS transport file", _EXPORT),
    _Format(rb"\$FL[23]@", "an SPSS file", _EXPORT),
    _Format(rb"(RD[XA][23]\n)?X\n\x00\x00\x00", "an R data file", _EXPORT),
    _Format(rb"SQLite format 3\x00", "an SQLite database", "export its table as CSV or Parquet"),
    _Format(rb"%PDF-", "a PDF document", _COPY_TABLE),
    _Format(rb"\{\\rtf", "an RTF document", _COPY_TABLE),
    _Format(rb"BZh[1-9]1AY&SY", "compressed with bzip2", _UNPACK),
    _Format(rb"\xfd7zXZ\x00", "compressed with xz", _UNPACK),
    _Format(rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", _UNPACK),
    _Format(rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
)
_MARKUP_FORMATS = (
    _Format(
        rb"<(\?xml|workbook).*(urn:schemas-microsoft-com:office:spreadsheet|progid=.excel)",
        "an XML Spreadsheet 2003 file",
        _FROM_SPREADSHEET,
    ),
    _Format(
        rb"(<[?!][^>]*>\s*)*<(html|head|body|meta|style|table|div)[\s>]|mime-version:",
        "a web page (HTML)",
        _FROM_SPREADSHEET,
    ),
    _Format(rb"<\?xml", "an XML file", _EXPORT),
)


def refuse_unreadable_format(path: Path) -> None:
    """Raise, with what to save it as, if a file starts like one of a format that we do not read."""
    with path.open("rb") as file:
        head = file.read(2048)
    for known in _BINARY_FORMATS:
        if re.match(known.start, head):
            raise _refusal(known.name, known.remedy)
    # Without zero bytes and a byte-order mark, UTF-16 looks like ASCII.
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    for known in _MARKUP_FORMATS:
        if re.match(known.start, text, re.IGNORECASE | re.DOTALL):
            raise _refusal(known.name, known.remedy)


def refuse_other_zip(archive: zipfile.ZipFile) -> None:
    """Raise for a zip file that is not a workbook: a Word document, or an archive of files."""
    names = archive.namelist()
    if "word/document.xml" in names:
        raise _refusal("a Word document", _COPY_TABLE)
    # Each Office file has the first of these parts, and each OpenDocument file the second.
    if "[Content_Types].xml" not in names and "content.xml" not in names:
        raise _refusal("a zip archive", _UNPACK)


def _refusal(name: str, remedy: str) -> PrevalenceError:
    return PrevalenceError(f"it is {name}, which cannot be read: {remedy}")
