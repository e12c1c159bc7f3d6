"""The report, in a real browser."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._report import contents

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


def program(name):
    if not (found := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no {name} on the PATH")
    return found


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page, and fail afterwards if it logged an error or asked for anything."""
    page, problems = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda asked: asked.is_navigation_request() or problems.append(asked.url))

    def visit(frame=None, address="", **options):
        if frame is not None:
            pp.report(frame, tmp_path / "r.html", **options)
        page.goto((tmp_path / "r.html").as_uri() + address)
        page.wait_for_selector("body[data-ready]")
        return page

    yield visit
    page.close()
    assert problems == []


def texts(page, selector):
    return page.locator(selector).evaluate_all("all => all.map(e => e.firstChild.textContent)")


def names(page):
    return texts(page, "#tests bdi")


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    return pl.read_csv(download.value.path(), infer_schema_length=None)


@pytest.mark.parametrize(
    ("frame", "method"),
    [
        (TABLES, None),
        (TABLES, "bounds"),
        (TABLES, "exact"),
        (pp.shrink(TABLES), None),
        (TABLES, "mover"),
        (pl.read_csv(CATALOGUE), None),
        (pp.pool(pl.read_csv(DATA / "synthetic_review.csv"), by="test"), None),
    ],
    ids=["counts", "bounds", "exact", "shrunk", "mover", "published", "pooled"],
)
def test_the_numbers_and_verdicts_are_those_of_score(visit, frame, method):
    page = visit(frame, method=method)
    missed = "expected_fn_100000"
    for typed, prevalence, goal, target, verdict in (
        ("0.8", 0.008, "ppv", "7", "ppv, at_least=0.07"),
        ("0,00317", 3.17e-5, "missed", "1.3", "expected_fn(100000), at_most=1.3"),
        ("63.25%", 0.6325, "npv", "70", "npv, at_least=0.7"),
    ):
        page.fill("#prevalence", typed)
        page.select_option("#goal", goal)
        page.fill("#target", target)
        got = downloaded(page).rename(lambda name: name.replace("missed_per_100000", missed))
        given = {"prevalence": prevalence, "confidence": 0.95}
        scored = pp.score(frame, ["ppv", "npv"], method=method, **given).hstack(
            pp.score(frame, "expected_fn(100000)", method=method, **given).select(f"^{missed}.*$")
        )
        figures = pl.col(f"^(ppv|npv|{missed})(_lower|_upper)?$").cast(pl.Float64)
        assert_frame_equal(
            *(table.sort("test").select(figures) for table in (got, scored)),
            rel_tol=1e-9,
            abs_tol=1e-10,
        )
        judged = pp.score(frame, f"verdict({verdict})", method=method, **given).sort("test")[:, -1]
        assert got.sort("test")["verdict"].to_list() == judged.cast(str).fill_null("").to_list()
        cautious = -got[f"{missed}_upper"] if goal == "missed" else got[f"{goal}_lower"]
        assert cautious.is_sorted(descending=True, nulls_last=True)
        assert names(page) == got["test"].head(25).to_list()
        shown = [float(text.strip("%–") or "nan") / 100 for text in texts(page, "#tests .ppv")]
        estimates = got["ppv"].head(25).fill_null(float("nan")).to_list()
        assert shown == pytest.approx(estimates, abs=0.000501, nan_ok=True)


def test_searching_and_sorting(visit):
    page = visit(TABLES)
    page.fill("#search", "MULLER -withdrawn")
    assert sorted(names(page)) == sorted(TABLES.filter(pl.col("fp") < 2, pl.col("tp") < 30)["test"])
    assert "maker: Müller AG" in page.inner_text("#tests tbody")
    for first in ("96.7%", "0%"):
        page.click("[data-key=sensitivity] button")
        assert texts(page, "#tests .sensitivity")[0] == first
    page.fill("#search", "nobody")
    assert "No test matches" in page.inner_text("#tally")
    expect(page.locator("#comparison")).to_be_hidden()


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


def test_the_address_holds_the_view(visit, tmp_path):
    def view():
        controls = [
            page.input_value(f"#{name}") for name in ("prevalence", "goal", "target", "search")
        ]
        return controls, page.inner_text("main")

    page = visit(TABLES)
    page.fill("#prevalence", "0.8")
    page.select_option("#goal", "npv")
    page.fill("#target", "99.7")
    page.fill("#search", "acme")
    page.click("[data-key=ppv] button")
    page.locator("#tests input").nth(3).check()
    before, link = view(), page.url
    assert before[0] == ["0.8", "npv", "99.7", "acme"]
    assert "0.8%, against an NPV of at least 99.7%" in before[1]
    page.reload()
    assert view() == before
    page.goto("about:blank")
    page.go_back()
    assert view() == before
    visit(address="#prevalence=500&goal=constructor&rows=99.x&sort=none")
    assert view()[0] == ["1", "ppv", "80", ""]
    page.goto(link)
    expect(page.locator("#search")).to_have_value("acme")
    assert view() == before
    page.fill("#prevalence", "100")
    assert "still for 0.8" in page.inner_text("#problem")
    page.keyboard.press("Tab")
    assert view() == before


def test_a4_has_the_whole_table_and_its_settings(visit, tmp_path):
    page = visit(pl.concat([TABLES] * 3).with_columns(test=pl.format("Kit{}x", pl.int_range(108))))
    page.fill("#search", "acme")
    page.pdf(path=tmp_path / "r.pdf", prefer_css_page_size=True)
    line = [program("pdftotext"), "-layout", tmp_path / "r.pdf", "-"]
    printed = subprocess.check_output(line, text=True)
    assert "prevalence of 1%, against a PPV of at least 80%" in printed
    assert "72 tests of 108 that match “acme”" in " ".join(printed.split())
    assert len(set(re.findall(r"Kit\d+x", printed))) == 72
    sheets = [sheet.partition("The first test")[0] for sheet in printed.split("\f")]
    for sheet in filter(re.compile(r"\d +Kit\d+x").search, sheets):
        assert re.search("Verdict +PPV +NPV +Missed.*Sensitivity +Specificity", sheet)
        assert len(re.findall(r"Kit\d+x", sheet)) == sheet.count("maker:")


def test_a_phone_and_a_keyboard(visit):
    page = visit(TABLES)
    page.set_viewport_size({"width": 360, "height": 640})
    expect(page.locator("#search")).to_be_in_viewport(ratio=1)
    expect(page.locator("#tests .specificity").first).to_be_visible()
    for _ in range(17):
        page.keyboard.press("Tab")
    for key in ("Space", "Tab", "Space"):
        page.keyboard.press(key)
        expect(page.locator("#tests input:focus")).to_be_in_viewport()
    page.press("#more", "Enter")
    expect(page.locator("#tests input:focus")).to_be_in_viewport()
    assert page.locator("#shortlist bdi").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_rounding_never_contradicts_a_verdict_and_reasons_are_given(visit):
    printed = pl.DataFrame(
        [("near", 0.8, 0.7, 0.89997), ("outside", 0.5, 0.7, 0.9), ("sure", 1.0, 1.0, 1.0)],
        schema=["test", "spec", "spec_lower", "spec_upper"],
        orient="row",
    ).with_columns(sens=0.9, sens_lower=0.9, sens_upper=0.9)
    page = visit(printed, prevalence=0.5, target=0.9, method="bounds")
    assert page.inner_text("#tests .ppv small") == "75.0% to 89.997%"
    assert page.locator("#tests .verdict").all_inner_texts() == [
        "✗ Fail",
        "No verdict\nits limits have no width, which no study can show",
        "No verdict\na rate lies outside its own limits",
    ]


def test_a_limit_that_equals_the_target_meets_it(visit):
    test = pl.select(
        sens=0.91, sens_lower=0.87, sens_upper=0.94, spec=0.9, spec_lower=0.8, spec_upper=0.95
    )
    asked = "verdict(expected_fn(100000), at_most=260)"
    assert pp.score(test, asked, prevalence=0.02)[0, -1] == "pass"
    page = visit(test, "#prevalence=2&goal=missed&target=260")
    assert page.inner_text("#tests .missed small") == "120 to 260"
    assert page.inner_text("#tests .verdict") == "✓ Pass"
    assert "limits as published" in page.inner_text("#tests caption")


def test_prices_and_doubts_reach_the_reader(command, visit, tmp_path):
    pl.select(tp=7, fp=3, fn=1, tn=19, sens=0.7, price=4.5).write_parquet("t.parquet")
    command("report", tmp_path / "t.parquet", "-o", "r.html")
    page = visit(address="#search=“price: 4.5”")
    assert page.inner_text("#tests .details").strip() == "price: 4.5"
    assert page.inner_text("#notes li").startswith("t.parquet: the counts contradict")


def test_names_stay_text_and_odd_rows_break_nothing(visit):
    frame = pl.DataFrame(
        {HOSTILE: [HOSTILE, "none", None], "sens": [0.9, None, 0], "spec": [0.95, 0.9, 1]}
    ).with_columns(pl.col(HOSTILE).alias("@" + HOSTILE))
    page = visit(frame, label=HOSTILE, title=HOSTILE)
    assert names(page) == [HOSTILE, "none", "Row 3"]
    assert page.text_content("h1") == HOSTILE
    assert page.locator("img").count() == 0
    assert "about 15 have the condition" in page.inner_text("#sentence")
    table = downloaded(page)
    assert (table[0, 1], table[0, -1], table.columns[-1][:3]) == ("'" + HOSTILE,) * 2 + ("'@=",)
    page.locator("#tests input").last.check()
    assert "do not say" in page.inner_text("#sentence")


def test_studies_are_pooled_first(command, visit):
    review = DATA / "synthetic_review.csv"
    command("report", review, "--by", "test", "--label", "study", "-p", "20%", "-o", "r.html")
    page = visit(address="#sort=name")
    expected = pp.summary_of_findings(pp.pool(pl.read_csv(review), by="test"), prevalence=0.2)
    cells = page.locator("#findings td:not(.size)").all_inner_texts()
    assert ["{} ({})".format(*cell.split("\n")) for cell in cells] == expected["20%"].to_list()
    assert page.inner_text("#tests .details").strip() == "studies: 8"
    heights = page.locator(".forest img").evaluate_all("all => all.map(e => e.naturalHeight)")
    assert heights[1] - heights[0] == 16  # a line for one more study


def test_several_labels_and_rows_of_one_name(command, visit):
    TABLES.head(3).with_columns(test=pl.lit("Kit"), lot=pl.Series([*"aba"])).write_csv("t.csv")
    command("report", "t.csv", "--label", "maker,test", "-o", "r.html")
    assert sorted(names(visit())) == ["Acme, Kit", "Müller AG, Kit (a)", "Müller AG, Kit (b)"]


def test_a_long_catalogue_keeps_its_best_and_says_so(visit, monkeypatch):
    monkeypatch.setattr(contents, "MOST_TESTS", 3)
    page = visit(pl.select(tp=pl.int_range(80, 88), fn=10, fp=pl.int_range(2, 10) * 9, tn=900))
    assert names(page) == ["Row 1", "Row 8"]
    assert "The source has 8 tests" in page.inner_text("main")


def test_the_bfarm_list_is_small_and_its_makers_are_found(reference_folder, command, visit):
    source = reference_folder / "data" / "bfarm_antigen.csv"
    command("report", source, "-o", "r.html", "--label", "name")
    assert Path("r.html").stat().st_size < 5e5
    makers = pl.read_csv(source)["manufacturer"]
    assert len(names(visit(address="#search=abbott"))) == makers.str.contains("Abbott").sum()


def test_mistakes_leave_no_page(command, tmp_path):
    Path("t.csv").write_text("sens,spec\n0.9,0.9\n95,0.9\n")
    for options, status, message in (
        ([], 1, "data row 2"),
        (["--no-strict", "--label", "x"], 1, "no column 'x'"),
        (["--no-strict", "--method", "wilson"], 2, "must be one of log, exact, bounds, mover"),
    ):
        assert message in command("report", "t.csv", "-o", "r.html", *options, status=status).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
    assert "1 row had" in command("report", "t.csv", "-o", "r.html", "--no-strict").stderr
