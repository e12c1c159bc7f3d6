"""Recognise the formats that we do not read, so that the error can name them."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.storage.formats import first_bytes

_FROM_SPREADSHEET = "open it in a spreadsheet, and save it as .xlsx or CSV"
_EXPORT = "export it as CSV or Parquet"
_COPY_TABLE = "copy its table into a spreadsheet, and save that as .xlsx or CSV"
_UNPACK = "unpack it, or compress it with gzip"

# For each format: a regular expression for how a file starts, its name, and what to do about it.
_BINARY_FORMATS = (
    (rb"<stata_dta>", "a Stata file", _EXPORT),
    # Before Stata 13: the release, from 102 to 115, then the byte order, a 1 and a spare byte.
    (rb"[\x66-\x73][\x00-\x02]\x01", "a Stata file", _EXPORT),
    (rb"\x00{12}\xc2\xea\x81\x60", "a SAS file", _EXPORT),
    (rb"HEADER RECORD\*{7}LIB", "a SAS transport file", _EXPORT),
    (rb"\$FL[23]@", "an SPSS file", _EXPORT),
    (rb"(RD[XA][23]\n)?X\n\x00\x00\x00", "an R data file", _EXPORT),
    (rb"SQLite format 3\x00", "an SQLite database", "export its table as CSV or Parquet"),
    (rb"%PDF-", "a PDF document", _COPY_TABLE),
    (rb"\{\\rtf", "an RTF document", _COPY_TABLE),
    (rb"BZh[1-9]1AY&SY", "compressed with bzip2", _UNPACK),
    (rb"\xfd7zXZ\x00", "compressed with xz", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
)
_XML_SHEET = rb"<(\?xml|workbook).*(urn:schemas-microsoft-com:office:spreadsheet|progid=.excel)"
_HTML = rb"(<[?!][^>]*>\s*)*<(html|head|body|meta|style|table|div)[\s>]|mime-version:"
_MARKUP_FORMATS = (
    (_XML_SHEET, "an XML Spreadsheet 2003 file", _FROM_SPREADSHEET),
    (_HTML, "a web page (HTML)", _FROM_SPREADSHEET),
    (rb"<\?xml", "an XML file", _EXPORT),
)


def refuse_unreadable_format(path: Path) -> None:
    """Raise, with what to save it as, if a file starts like one of a format that we do not read."""
    head = first_bytes(path, 2048)
    for start, name, remedy in _BINARY_FORMATS:
        if re.match(start, head):
            raise _refusal(name, remedy)
    # Without zero bytes and a byte-order mark, UTF-16 looks like ASCII.
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    for start, name, remedy in _MARKUP_FORMATS:
        if re.match(start, text, re.IGNORECASE | re.DOTALL):
            raise _refusal(name, remedy)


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
