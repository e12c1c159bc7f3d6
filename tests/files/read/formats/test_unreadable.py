"""A file of a format that we do not read gets one line: its name, and what to save it as."""

import bz2
import gzip
import io
import lzma
import zipfile

import pytest

import polars_prevalence as pp
from tests.files.read.samples import CLEAN, EXPECTED

SPREADSHEET_2003 = (
    '<?xml version="1.0"?>\n<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">'
)
TABLE = "<table><tr><th>sens</th><th>spec</th></tr></table>"


def zipped(*names):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return file.getvalue()


# Those of SAS, SPSS, R and PDF are synthetic: only the first bytes of each.
FILES = {
    "xml 2003": (SPREADSHEET_2003, "XML Spreadsheet 2003.*save it as .xlsx"),
    "xml 2003 in utf-16": (SPREADSHEET_2003.encode("utf-16"), "XML Spreadsheet 2003"),
    "html": (f"\n<!DOCTYPE html>\n<HTML><body>{TABLE}", "HTML.*save it as .xlsx"),
    "html table": (TABLE, "HTML"),
    "xhtml": (f'<?xml version="1.0"?><html lang="en">{TABLE}', "HTML"),
    "xml": ('<?xml version="1.0"?><tests/>', "an XML file"),
    "sas": (bytes(12) + bytes.fromhex("c2ea8160b31411cf") + bytes(99), "a SAS file.*CSV"),
    "sas transport": ("HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", "SAS transport"),
    "spss": (b"$FL2@(#) SPSS DATA FILE" + b" " * 60, "an SPSS file.*CSV"),
    "rds": (gzip.compress(b"X\n\0\0\0\3"), "an R data file"),
    "pdf": ("%PDF-1.7\n", "a PDF document"),
    "bzip2": (bz2.compress(CLEAN.encode()), "bzip2.*unpack"),
    "xz": (lzma.compress(CLEAN.encode()), "xz.*unpack"),
    "zip": (zipped("t.csv"), "a zip archive.*unpack"),
    "word": (zipped("[Content_Types].xml", "word/document.xml"), "a Word document"),
}


@pytest.mark.parametrize("kind", FILES)
def test_the_format_is_named(scan, kind):
    content, message = FILES[kind]
    for name in ("t.xls", "t.csv"):
        with pytest.raises(pp.PrevalenceError, match=f"{name}: it is [^\n]*{message}[^\n]*$"):
            scan(content, name)


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_files_as_pandas_writes_them(scan, version):
    pandas = pytest.importorskip("pandas")
    file = io.BytesIO()
    pandas.DataFrame({"sens": [0.9], "spec": [0.8]}).to_stata(file, version=version)
    with pytest.raises(pp.PrevalenceError, match="a Stata file"):
        scan(file.getvalue(), "t.dta")


def test_text_that_only_resembles_markup_is_read(scan):
    assert scan(CLEAN.replace("id", "<id>")).rows() == EXPECTED.rows()
    assert scan("<table> 1\n" + CLEAN, format="csv").rows() == EXPECTED.rows()
