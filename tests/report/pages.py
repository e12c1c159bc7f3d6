"""Tables for the tests of the report, and ways to read its page."""

import os
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

DATA = Path(__file__).parents[2] / "data"
CATALOGUE = DATA / "diagnostic_tests.csv"
HOSTILE = '=1</script><img src=x onerror="document.title=1"><!-- {{script}} &amp; \u2028.'
# Synthetic, with every kind of zero.
TABLES = pl.DataFrame(
    [(tp, fp, 30 - tp, 80 - fp) for tp in (0, 1, 12, 27, 29, 30) for fp in (0, 1, 2, 9, 40, 80)],
    schema=["tp", "fp", "fn", "tn"],
    orient="row",
).with_columns(
    test=pl.format("Kit {}", pl.int_range(pl.len())),
    maker=pl.when(pl.col("fp") < 2).then(pl.lit("Müller AG")).otherwise(pl.lit("Acme")),
    status=pl.when(tp=30).then(pl.lit("withdrawn")),
)
# Synthetic: 40 patients, with five samples each.
SAMPLES = pl.select(sample=pl.int_range(200)).select(
    patient=pl.col("sample") // 5,
    truth=pl.col("sample") < 80,
    call=(pl.col("sample") < 80) != (pl.col("sample") % 37 < 4),
    weight=1 + pl.col("sample") % 3,
)


def program(name):
    if not (found := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no {name} on the PATH")
    return found


def texts(page, selector):
    return page.locator(selector).evaluate_all("all => all.map(e => e.firstChild.textContent)")


def names(page):
    return page.locator("#tests bdi").all_text_contents()


def downloaded(page, button="#download"):
    with page.expect_download() as download:
        page.click(button)
    return pl.read_csv(download.value.path(), infer_schema_length=None)


def tick(page, *tests):
    for name in tests:
        page.get_by_role("checkbox", name=name, exact=True).check()


def printed(page, folder):
    """The text of the page on A4. A form feed ends each sheet."""
    page.pdf(path=folder / "r.pdf", prefer_css_page_size=True)
    line = [program("pdftotext"), "-layout", folder / "r.pdf", "-"]
    return subprocess.check_output(line, text=True)
