"""The report's shortlist, two tests in series, and printing, in a real browser."""

import re

import polars as pl
import pytest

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


def test_the_curves_have_a_legend_and_names_stay_as_given(visit):
    expected = ["CA-125", "PHQ-9", "PSA"]
    page = visit(TABLES[19:22].with_columns(test=pl.Series(expected)), label="test")
    tick(page, *expected)
    assert texts(page, "#shortlist bdi") == texts(page, "#first option") == expected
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
    assert downloaded(page, "#download-shortlist")["test"].to_list()[:-1] == chosen  # then a series
    # The shortlist's own buttons leave the reader's choice as it was.
    assert kits_on(printed(page, tmp_path)) == set(passes["test"])


@pytest.mark.parametrize("search", ["nobody", "acme"])
def test_a_printed_shortlist_has_its_own_tally_and_the_reader_keeps_the_place(
    visit, tmp_path, search
):
    page = visit(TABLES, f"#test=Kit 19&test=Kit 27&target=4&search={search}")
    page.evaluate("() => { window.print = () => {}; }")
    page.click("#compare")
    page.click("#print-shortlist")
    place = page.locator("#print-shortlist").bounding_box()
    on_screen = page.inner_text("main")
    paper = " ".join(printed(page, tmp_path).split())
    assert "2 pass, 0 uncertain, 0 fail and 0 with no verdict, among 2 tests." in paper
    assert "match" not in paper
    assert page.inner_text("main") == on_screen
    assert page.locator("#print-shortlist:focus").bounding_box() == place
