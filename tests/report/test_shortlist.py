"""The report's shortlist, two tests in series, and printing, in a real browser."""

import math
import re

import polars as pl
import pytest

import polars_prevalence as pp
from tests.report.pages import (
    TABLES,
    downloaded,
    names,
    printed,
    texts,
    tick,
)


def test_a_shortlist_stands_side_by_side_and_adds_up(visit):
    page = visit(TABLES, prevalence=0.003335)
    chosen = names(page)[2:5]
    for name in chosen:
        page.get_by_role("checkbox", name=name, exact=True).check()
    assert texts(page, "#shortlist bdi") == chosen
    assert page.locator("#ppv-curve polyline").count() == 3
    people = [int(text.replace(",", "")) for text in texts(page, "#shortlist .outcome")]
    assert [sum(people[place::3]) for place in range(3)] == [100_000] * 3
    page.click("#shortlist button")
    assert texts(page, "#shortlist bdi") == chosen[1:]
    assert page.locator("#tests :checked").count() == 2


def test_a4_has_the_whole_table_and_its_settings(visit, tmp_path):
    page = visit(pl.concat([TABLES] * 3).with_columns(test=pl.format("Kit{}x", pl.int_range(108))))
    page.fill("#search", "acme")
    paper = printed(page, tmp_path)
    assert "prevalence of 1%, against a PPV of at least 80%" in paper
    assert "72 tests of 108 that match “acme”" in " ".join(paper.split())
    assert len(set(re.findall(r"Kit\d+x", paper))) == 72
    sheets = [sheet.partition("The first test")[0] for sheet in paper.split("\f")]
    for sheet in filter(re.compile(r"\d +Kit\d+x").search, sheets):
        assert re.search("Verdict +PPV +NPV +Missed.*Sensitivity +Specificity", sheet)
        assert len(re.findall(r"Kit\d+x", sheet)) == sheet.count("maker:")


def test_the_curves_have_a_legend_and_codes_get_names(visit):
    codes = TABLES[19:22].with_columns(code=pl.format("AT{}/21", "fp"))
    page = visit(codes, "#test=AT9/21&test=AT1/21&test=AT2/21", label="code")
    expected = ["Kit 21 (AT9/21)", "Kit 19 (AT1/21)", "Kit 20 (AT2/21)"]
    assert texts(page, "#shortlist bdi") == expected
    style = "all => all.map(e => [e.getAttribute('stroke'), e.getAttribute('stroke-dasharray')])"
    for measure in ("ppv", "npv"):
        assert texts(page, f"#{measure}-legend bdi") == expected
        curves = page.locator(f"#{measure}-curve polyline").evaluate_all(style)
        assert page.locator(f"#{measure}-legend line").evaluate_all(style) == curves


def test_the_shortlist_or_the_passes_are_printed_and_downloaded_alone(visit, tmp_path):
    def kits_on(paper):
        return set(re.findall(r"Kit \d+", " ".join(paper.split())))

    page = visit(TABLES, "#target=10")
    everything = downloaded(page)
    passes = everything.filter(verdict="pass")
    assert 3 < passes.height < 25
    chosen = names(page)[1:22:10]
    tick(page, *chosen)
    on_screen = page.inner_text("main")
    assert "The shortlist, at" in printed(page, tmp_path).split("\f")[0]

    page.select_option("#scope", "passes")
    assert downloaded(page)["test"].equals(passes["test"])
    assert kits_on(printed(page, tmp_path)) == set(passes["test"])

    page.evaluate("() => { window.print = () => { window.wasPrinted = true; }; }")
    page.click("#print-shortlist")
    assert page.evaluate("window.wasPrinted")
    paper = printed(page, tmp_path)
    assert kits_on(paper) == set(chosen)
    assert paper.count("\f") <= 3
    assert page.inner_text("main") == on_screen
    assert downloaded(page, "#download-shortlist")["test"].to_list() == chosen
    # The shortlist's own buttons leave the reader's choice as it was.
    assert kits_on(printed(page, tmp_path)) == set(passes["test"])


def figures_in_series(page):
    """For PPV, NPV and missed cases: the first test alone, in series, and at the lower limits."""
    values = "all => all.map(e => e.dataset.value === '' ? NaN : Number(e.dataset.value))"
    measures = ("ppv", "npv", "missed")
    return [page.locator(f"#series-figures .{name}").evaluate_all(values) for name in measures]


def test_two_tests_in_series_are_those_of_serial(visit):
    scored = pp.score(TABLES, ["sensitivity", "specificity"], confidence=0.95)

    def rates(kit, end=""):
        return pp.rates(scored[f"sensitivity{end}"][kit], scored[f"specificity{end}"][kit])

    page = visit(TABLES, "#test=Kit 21&test=Kit 26&test=Kit 30&test=Kit 0")
    for first, second, dependence, prevalence in (
        (21, 26, 0, 1),
        (30, 21, 100, 0.02),  # the first made no error
        (0, 26, 50, 1),  # the first is never positive, so PPV is undefined
        (21, 21, 5, 30),
        (26, 21, 37.5, 0.4),
    ):
        page.select_option("#first", label=f"Kit {first}")
        page.select_option("#second", label=f"Kit {second}")
        page.fill("#dependence", str(dependence))
        page.fill("#prevalence", str(prevalence))
        tests = [rates(first)]
        for end in ("", "_lower"):
            pair = (rates(first, end), rates(second, end))
            tests.append(pp.serial(*pair, dependence=dependence / 100))
        expected = []
        for test in tests:
            used = test.at(prevalence / 100)
            missed = 100_000 * prevalence / 100 * used.fnr()
            expected.append(pl.select(used.ppv(), used.npv(), missed).fill_null(math.nan).row(0))
        for found, wanted in zip(figures_in_series(page), zip(*expected, strict=True), strict=True):
            assert found == pytest.approx(list(wanted), rel=1e-9, abs=1e-9, nan_ok=True)
        assert page.is_visible("#independence") == (dependence == 0)
        assert page.is_visible("#no-false-alarms") == (first in (0, 30))
    ppv, _, missed = expected[1]
    assert texts(page, "#series-figures .ppv")[1] == f"{ppv:.1%}"
    assert texts(page, "#series-figures .missed")[1] == f"{missed:.0f}"

    page.locator("#dependence").press("Tab")
    page.fill("#dependence", "101")
    assert "still for a dependence of 37.5%" in page.inner_text("#dependence-problem")
    page.get_by_role("button", name="Remove Kit 26").click()
    assert page.inner_text("#series caption").startswith("Kit 21, confirmed by Kit 30")
