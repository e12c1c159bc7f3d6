"""The report on studies that it pools, in a real browser."""

import base64
import re
from xml.etree import ElementTree

import polars as pl
import pytest

import polars_prevalence as pp
from tests.report.pages import (
    DATA,
    HOSTILE,
    downloaded,
    names,
    texts,
    tick,
)

STUDIES = pl.read_csv(DATA / "synthetic_review.csv")


def test_studies_are_pooled_first(command, visit):
    review = DATA / "synthetic_review.csv"
    command("report", review, "--by", "test", "--label", "study", "-p", "20%", "-o", "r.html")
    page = visit(address="#sort=name")
    expected = pp.summary_of_findings(pp.pool(pl.read_csv(review), by="test"), prevalence=0.2)
    cells = page.locator("#findings .outcome").all_inner_texts()
    assert ["{} ({})".format(*cell.split("\n")) for cell in cells] == expected["20%"].to_list()
    sizes = expected.unique("test", maintain_order=True).select("studies", "participants").rows()
    assert texts(page, "#findings .size") == [f"{size:,}" for row in sizes for size in row]
    assert page.inner_text("#tests .details").strip() == "studies: 8 · participants: 2854"
    heights = page.locator(".forest img").evaluate_all("all => all.map(e => e.naturalHeight)")
    assert heights[1] - heights[0] == 16  # a line for one more study
    page.fill("#search", "rapid")
    assert page.locator(".forest:visible figcaption").all_inner_texts() == ["Rapid"]


def test_the_shortlist_shows_its_forest_plots_whatever_the_search(visit):
    page = visit(STUDIES, "#search=rapid&test=Laboratory", by="test")
    shown = page.locator("#comparison .forest:visible figcaption")
    assert shown.all_inner_texts() == ["Laboratory"]
    tick(page, "Rapid")
    page.fill("#search", "nothing")
    assert shown.all_inner_texts() == ["Laboratory", "Rapid"]
    assert page.is_hidden("#studies")
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("button", name="Remove Laboratory").click()
    assert shown.all_inner_texts() == ["Rapid"]


def test_a_comparison_says_which_test_is_better_how_surely_and_with_what_cautions(visit):
    rapid = STUDIES.filter(test="Rapid")
    reviews = {
        "clear": STUDIES,
        "few": pl.concat([rapid[:2], rapid[4:5].with_columns(test=pl.lit(HOSTILE))]),
        "perfect": STUDIES.with_columns(fn=pl.lit(0, pl.Int64)),
        "single": STUDIES[[0, 7]],
    }
    studies = pl.concat(table.with_columns(review=pl.lit(name)) for name, table in reviews.items())
    with pytest.warns(pp.PrevalenceWarning):
        page = visit(studies, by="review", covariate="test", study="study")
    clear, few, perfect, single = page.locator(".compared").all_inner_texts()
    better, worse = pp.pool(STUDIES, covariate="test", study="study")["sensitivity"]
    assert clear.startswith(
        f"clear, Laboratory is more sensitive than clear, Rapid ({better:.1%} against {worse:.1%})"
        ". With 95% confidence, that is more than chance explains."
    )
    assert re.search("clear, Rapid [a-z ]+ more specific than clear, Laboratory", clear)
    assert "No study compares" not in clear
    assert re.search(r"may be more sensitive than few, Rapid .*Chance could explain", few)
    assert "No study compares “few, Rapid” with" in few
    assert "too few studies in 'few'" in page.inner_text("#relative > .caution")
    assert "looks as sensitive as perfect, Laboratory (100.0% against 100.0%)" in perfect
    assert "a rate is 100% or 0% in every study" in perfect
    assert " is more " not in single
    assert page.locator("#relative img").count() == 0
    page.fill("#search", "perfect")
    assert page.locator(".compared:visible").all_inner_texts() == [perfect]


@pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")
@pytest.mark.parametrize("options", [{}, {"quantile": "normal"}, {"model": "fixed"}])
@pytest.mark.parametrize("shrink", [False, True])
def test_verdicts_go_by_the_prediction_limits_as_in_score(visit, options, shrink):
    one_study = STUDIES.head(1).with_columns(test=pl.lit("Single"))
    studies = pl.concat([STUDIES, one_study])
    page = visit(studies, by="test", prevalence=0.1, target=0.3, shrink=shrink, **options)
    pooled = pp.pool(studies, by="test", **options)
    asked = ["ppv", "verdict(ppv, at_least=0.3)"]
    tests = pp.shrink(pooled) if shrink else pooled
    expected = pp.score(tests, asked, prevalence=0.1, confidence=0.95)
    found = downloaded(page).sort("test")
    assert found["verdict"].replace("", None).to_list() == expected["ppv_verdict"].to_list()
    for name in ("ppv_lower", "ppv_prediction_lower", "ppv_prediction_upper"):
        assert found[name].to_list() == pytest.approx(expected[name].to_list())


def test_the_page_shows_a_new_setting(visit):
    page = visit(STUDIES, by="test", prevalence=0.2, address="#sort=name")
    expected = pp.summary_of_findings(pp.pool(STUDIES, by="test"), prevalence=0.2)
    assert texts(page, "#findings .predicted small") == expected["20% in a new setting"].to_list()
    assert "in a new setting, " in page.inner_text("#tests .verdict")
    assert "lower prediction limit" in page.inner_text("#rule")


def test_rounding_hides_neither_a_miss_nor_a_doubt(visit):
    # Synthetic: studies so large and so good that whole people would show no miss and no doubt.
    studies = pl.DataFrame({"tp": [19_950, 29_930, 24_935], "fn": [50, 70, 65]})
    pooled = pp.pool(studies.with_columns(fp=900, tn=9100), model="fixed")
    page = visit(pooled)
    for percent, people in ((1, 10_000), (0.001, 100_000), (20, 1000)):
        page.fill("#prevalence", str(percent))
        assert f"Of {people:,} people" in page.inner_text("#findings caption")
        cells = page.locator("#findings .outcome").all_inner_texts()
        figures = [list(map(float, re.findall(r"[\d.]+", cell.replace(",", "")))) for cell in cells]
        assert all(lower <= count <= upper and lower < upper for count, lower, upper in figures)
        assert sum(count for count, _, _ in figures) == pytest.approx(people, abs=1e-9)
        missed = people * percent / 100 * 185 / 75_000
        assert figures[1][0] == pytest.approx(missed, rel=0.5)


def words_of_forest(page):
    source = page.get_attribute(".forest img", "src")
    drawing = ElementTree.fromstring(base64.b64decode(source.partition(",")[2]))
    return set(drawing.itertext())


def test_the_names_of_studies_stay_text_and_may_hold_control_characters(visit):
    labels = pl.Series(["<b>&amp;</b>", "Lee\x0b2020", "datum.x\"'\\"])
    page = visit(STUDIES.head(3).with_columns(study=labels, test=pl.lit(HOSTILE)), by="test")
    assert {labels[0], "Lee 2020", labels[2]} <= words_of_forest(page)
    assert (
        texts(page, ".forest figcaption")
        == texts(page, "#findings tbody th:not(:has(small))")
        == [HOSTILE]
    )
    assert page.locator("img").count() == 1


def test_a_forest_plot_has_whole_counts_and_names_each_column(visit):
    page = visit(STUDIES.head(3).with_columns(tn=pl.Series([10448, 1234567, 75])), by="test")
    words = words_of_forest(page)
    assert {"10448", "1234567", "Sensitivity, %", "Specificity, %"} <= words
    assert not any(word == "%" or "…" in word for word in words)
    page.set_viewport_size({"width": 930, "height": 640})
    assert page.locator(".forest img").bounding_box()["width"] <= 930 - 32
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.locator(".forest img").bounding_box()["width"] > 700  # legible, and it scrolls
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")
def test_a_covariate_gives_the_comparison_of_pool(command, visit):
    flags = [
        "--covariate",
        "test",
        "--at",
        "Rapid",
        "--model",
        "univariate",
        "--quantile",
        "normal",
    ]
    command("report", DATA / "synthetic_review.csv", *flags, "--shrink", "-o", "r.html")
    page = visit()
    pooled = pp.pool(STUDIES, covariate="test", at="Rapid", model="univariate", quantile="normal")
    assert texts(page, "#relative tbody th") == pooled["test"].to_list()
    cells = texts(page, "#relative tbody td")
    assert cells[:2] == ["The reference"] * 2
    shown = [float(number) for number in re.findall(r"[\d.]+", " ".join(cells[2:4]))]
    assert shown == pytest.approx(pooled.select("^relative_.*$").row(1), abs=0.005)
    assert pooled["p_value"][0] < 0.0001
    assert cells[4].endswith("p < 0.0001")
    assert cells[6].endswith(f"p = {pooled['p_value_specificity'][0]:.2g}")

    shrunk = pp.score(pp.shrink(pooled), "ppv", prevalence=0.01).sort("test")
    assert downloaded(page).sort("test")["ppv"].to_list() == pytest.approx(list(shrunk["ppv"]))
    assert downloaded(page)["shrunk"].all()
    assert texts(page, ".forest figcaption") == pooled["test"].to_list()  # a plot for each level
    methods = page.inner_text("#methods")
    assert all(words in methods for words in ("no correlation", "normal distribution", "shrunk"))
    assert not any(words in methods for words in ("bivariate", "Student", "Wilson"))


def test_a_trend_names_its_rows_and_has_one_forest_plot(visit):
    studies = STUDIES.filter(test="Rapid").with_columns(year=2000 + pl.int_range(pl.len()))
    page = visit(studies, "#sort=name", covariate=pl.col("year"), at=[2001, 2006])
    assert names(page) == ["year 2001", "year 2006"]
    assert page.locator(".forest:visible").count() == 1
    tick(page, "year 2001", "year 2006")
    assert page.locator("#chosen-forests .forest").count() == 1
    assert "These are the first" not in page.inner_text("main")


def test_cautions_about_pooling_are_in_plain_words(visit):
    studies = STUDIES.head(3).with_columns(test=pl.Series(["Pair", "Pair", "Alone"]))
    with pytest.warns(pp.PrevalenceWarning, match="too few studies") as caught:
        page = visit(studies, by="test")
    assert len(caught) == 1
    assert page.inner_text("#notes li") == (
        "There are too few studies in 'Pair' to tell how much studies differ, "
        "so the limits say little."
    )
    text = page.inner_text("main")
    assert "caution about pooling: there is only one study" in text
    assert not re.search(r"null|fit:|`|one_study|quantile", text)


@pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")
@pytest.mark.parametrize(
    ("studies", "options", "words"),
    [
        (STUDIES.head(7), {"by": "test", "model": "fixed"}, "too narrow"),
        (STUDIES.head(5), {"covariate": "prevalence", "at": [0.99]}, "extrapolated"),
        (
            STUDIES.head(5).with_columns(study=pl.Series([None, "a", "A", "b", "b"])),
            {"by": "test", "study": "study"},
            "several rows",
        ),
        (
            STUDIES.head(6).with_columns(test=pl.Series(["a", "a", "a", "A", "A", "A"])),
            {"by": "test"},
            "separate groups of 'test', although they are spelt almost alike.",
        ),
    ],
    ids=["studies differ", "extrapolated", "names of studies", "alike"],
)
def test_no_caution_names_an_option(visit, studies, options, words):
    notes = visit(studies, **options).inner_text("#notes")
    assert words in notes
    assert not re.search(r"`|--|\w=|null", notes)


def test_pooled_tests_are_shrunk_only_by_columns_that_they_keep(tmp_path):
    with pytest.raises(pp.PrevalenceError, match="no column 'study': give it in `by=`"):
        pp.report(STUDIES, tmp_path / "r.html", by="test", shrink_by="study")


@pytest.mark.parametrize("option", [{"study": "study"}, {"model": "fixed"}, {"at": 1}])
def test_an_option_for_pooling_needs_something_to_pool(option, tmp_path):
    with pytest.raises(pp.PrevalenceError, match="`covariate=`"):
        pp.report(STUDIES, tmp_path / "r.html", **option)


def test_prediction_limits_decide_without_the_model_too(visit):
    asked = ["sensitivity", "specificity"]
    scored = pp.score(pp.pool(STUDIES, by="test"), asked, confidence=0.95)
    tests = scored.select("test", "^(sensitivity|specificity)((_prediction)?_(lower|upper))?$")
    expected = pp.score(tests, "verdict(ppv, at_least=0.3)", prevalence=0.1)["ppv_verdict"]
    found = downloaded(visit(tests, prevalence=0.1, target=0.3)).sort("test")
    assert found["verdict"].to_list() == expected.to_list() == ["uncertain"] * 2
