"""The report's controls, search and address, in a real browser."""

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.report.pages import TABLES, names, texts, tick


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
    expect(page.locator("#problem")).to_contain_text("still for a prevalence of 0.8%")
    page.keyboard.press("Tab")
    assert view() == before


def test_a_phone_and_a_keyboard(visit):
    page = visit(TABLES)
    page.set_viewport_size({"width": 360, "height": 640})
    expect(page.locator("#search")).to_be_in_viewport(ratio=1)
    expect(page.locator("#tests .specificity").first).to_be_visible()
    for _ in range(19):
        page.keyboard.press("Tab")
    for key in ("Space", "Tab", "Space"):
        page.keyboard.press(key)
        expect(page.locator("#tests input:focus")).to_be_in_viewport()
    page.press("#more", "Enter")
    expect(page.locator("#tests input:focus")).to_be_in_viewport()
    assert page.locator("#shortlist bdi").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_on_a_phone_a_share_the_results_and_the_shortlist_are_within_reach(visit):
    page = visit(TABLES)
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.locator("#controls [inputmode]").count() == 0  # a keypad has no letters
    type_over(page, "#prevalence", "1 in 125")
    page.fill("#search", "acme")
    expect(page.locator("#search")).to_be_in_viewport(ratio=1)
    assert "prevalence of 0.8%" in page.inner_text("#tally")
    assert page.locator("#tests bdi").first.bounding_box()["y"] < 300  # above a keyboard
    page.locator("#tests input").nth(3).check()
    expect(page.locator("#compare")).to_be_in_viewport(ratio=1)
    page.click("#compare")
    expect(page.locator("#shortlist bdi")).to_be_in_viewport()
    page.click("#back")
    expect(page.locator("#prevalence")).to_be_in_viewport()
    page.fill("#search", "nobody")
    expect(page.locator("#tally")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_prices_and_doubts_reach_the_reader(command, visit, tmp_path):
    pl.select(tp=7, fp=3, fn=1, tn=19, sens=0.7, price=4.5).write_parquet("t.parquet")
    command("report", tmp_path / "t.parquet", "-o", "r.html")
    page = visit(address="#search=“price: 4.5”")
    assert page.inner_text("#tests .details").strip() == "price: 4.5"
    assert page.inner_text("#notes li").startswith("t.parquet: the counts contradict")


def type_over(page, box, text):
    page.locator(box).select_text()
    page.keyboard.type(text)


def test_a_refused_number_leaves_the_value_from_before_the_edit(visit):
    page = visit(TABLES)
    tally = page.inner_text("#tally")
    prevalences = ("2x", "5/0", "0", "3/1.000", "0 7", "07", "1 2", "1 in 1,25", "1 in 1 25")
    for box, before, refused in (("target", "80", ["100"]), ("prevalence", "1", prevalences)):
        for typed in refused:
            type_over(page, f"#{box}", typed)
            page.keyboard.press("Tab")
            assert page.inner_text("#tally") == tally
            assert page.input_value(f"#{box}") == before
            assert f"“{typed}” is not used" in page.inner_text("#problem")
            assert f"{box}={before}&" in page.url + "&"


@pytest.mark.parametrize("width", [360, 1280])
def test_a_click_works_after_an_unfinished_number(visit, width):
    page = visit(TABLES, "#test=Kit 19&test=Kit 20")
    page.set_viewport_size({"width": width, "height": 1400})
    for box in ("#prevalence", "#dependence-cases"):
        page.fill(box, "1 in")
        below = page.locator("#download" if box == "#prevalence" else "#series-figures")
        place = below.bounding_box()
        page.locator(box).blur()
        assert page.locator(".problem:visible").count() == 1
        assert below.bounding_box() == place
    page.fill("#prevalence", "0.")
    page.click("[data-key=name] button", delay=50)
    assert "sort=name" in page.url


def test_a_share_may_be_typed_as_people_say_it(visit):
    page = visit(TABLES)
    type_over(page, "#prevalence", "1/1000")  # key by key, through "1" and "1/", to the end
    assert "prevalence of 0.1%," in page.inner_text("#tally")
    shares = {"1 in 500": "0.2", "5 per 100,000": "0.005", "2,5 %": "2.5", "1 out of 1 250": "0.08"}
    for typed, percent in shares.items():
        page.fill("#prevalence", typed)
        page.keyboard.press("Tab")
        assert page.input_value("#prevalence") == percent
        assert f"prevalence of {percent}%," in page.inner_text("#tally")
        expect(page.locator("#problem")).to_be_hidden()
    page.select_option("#goal", "missed")
    for typed, people in {"1 in 2,000": 50, "1,500": 1500, "0.2%": 200}.items():
        page.fill("#target", typed)
        assert f"at most {people} missed" in page.inner_text("#tally")


def test_typing_in_the_sticky_controls_keeps_the_place_and_a_search_shows_its_results(visit):
    page = visit(TABLES, "#shown=75")
    for section in ("#tests tbody:nth-of-type(30)", "#shortlist"):
        page.locator(section).evaluate("element => element.scrollIntoView({block: 'center'})")
        top = page.locator(section).bounding_box()["y"]
        figures = page.inner_text(section)
        page.locator("#prevalence").evaluate("box => box.focus({preventScroll: true})")
        page.keyboard.press("End")
        page.keyboard.type("2" if section == "#shortlist" else ".5")
        assert page.inner_text(section) != figures
        assert page.locator(section).bounding_box()["y"] == pytest.approx(top, abs=25)
    page.locator("#search").evaluate("box => box.focus({preventScroll: true})")
    page.keyboard.type("acme")
    controls = page.locator("#controls").bounding_box()
    assert page.locator("#tally").bounding_box()["y"] >= controls["y"] + controls["height"]
    expect(page.locator("#tests tbody").first).to_be_in_viewport(ratio=1)


def test_a_search_matches_the_column_that_it_names_and_shows_what_it_found(visit):
    frame = TABLES.head(4).select(
        *("test", "tp", "fp", "fn", "tn"),
        device=pl.lit("An IgM and IgG kit"),
        antibody=pl.Series(["IgG", "IgM", "IgG", "IgG/IgM"]),
        lot_number=pl.Series([7, 7, 17, 70]),
        panel=pl.Series(["Panel 1", "Panel 2", "Panel 12", "Not on a panel"]),
        makers=pl.Series(["Acme; " * 20 + "Zürich Labs", "", "", ""]),
        **{f"column {number}": pl.lit("x") for number in range(10)},
        distributor=pl.Series(["", "Nordpharm", "", ""]),
    )
    page = visit(frame)
    for search, kits, marked in (
        ("antibody: IgG", [0, 2], ["IgG", "IgG"]),
        ("-antibody: IgG lot number: 7", [1], ["7"]),
        ('"lot_number: 70"', [3], ["70"]),
        ("panel: Panel 1", [0], ["Panel 1"]),
        ("-panel: Not on a panel lot number: 7", [0, 1], ["7", "7"]),
        ("nordph", [1], ["Nordph"]),
        ("zurich", [0], ["Zürich"]),
        ("antibody:", [0, 1, 2, 3], []),
    ):
        page.fill("#search", search)
        assert sorted(names(page)) == [f"Kit {number}" for number in kits]
        assert page.locator("#tests mark").all_inner_texts() == marked
        assert page.is_hidden("#search-problem")


def test_a_search_of_a_column_finds_each_item_of_a_list(visit):
    listed = ["Panel 2", "Panel 2, Panel 3", "Panel 3,Panel 2", "Panel 1; Panel 2", "A and Panel 2"]
    others = ["Panel 21, Panel 3", "Not Panel 2", "Panel 2,000"]
    page = visit(TABLES.head(8).with_columns(panel=pl.Series(listed + others)))
    for search, kits in (
        ("panel: Panel 2", range(5)),
        ("-panel: Panel 2", range(5, 8)),
        ("panel: Panel 2, Panel 3", [1]),
    ):
        page.fill("#search", search)
        assert sorted(names(page)) == [f"Kit {number}" for number in kits]


def test_a_link_says_what_it_could_not_use(visit):
    faults = [
        "prevalence=abc",
        "target=1 2",
        "goal=best",
        "shown=x",
        "dependence=200",
        "prevalance=2",
    ]
    page = visit(TABLES, "#sort=name&" + "&".join(faults))
    quoted = ", ".join(f"“{fault}”" for fault in faults)
    assert f"could not be used: {quoted}." in page.inner_text("#link-problem")


def test_a_search_says_if_it_names_no_column(visit):
    page = visit(TABLES, "#search=-state:withdrawn")
    problem = page.inner_text("#search-problem")
    assert problem == "No column is called “state”. You can search: test, maker, status."


def test_a_reload_keeps_the_whole_view(visit):
    page = visit(TABLES)
    page.fill("#target", "35")
    page.select_option("#goal", "missed")
    page.fill("#target", "250")
    page.click("#more")
    tick(page, "Kit 19", "Kit 20", "Kit 27")
    page.select_option("#first", label="Kit 27")
    page.fill("#dependence-cases", "12.5")
    page.select_option("#scope", "shortlist")
    before = page.inner_text("main")
    page.reload()
    assert page.inner_text("main") == before
    assert "Kit 27, confirmed by Kit 20" in before
    assert (page.input_value("#target"), page.input_value("#scope")) == ("250", "shortlist")
    page.select_option("#goal", "ppv")
    assert page.input_value("#target") == "35"


@pytest.mark.parametrize("labelled", [True, False])
def test_a_link_names_its_tests_and_says_if_one_is_gone(visit, labelled):
    tests = TABLES.select("tp", "fp", "fn", "tn", *(["test"] if labelled else []))
    page = visit(tests[19:23])
    for place in (0, 1):
        page.locator("#tests input").nth(place).check()
    ticked = texts(page, "#tests tbody:has(:checked) .specificity")
    link = "#" + page.url.partition("#")[2]

    visit(tests[18:23], link)  # a row is added before them
    assert texts(page, "#tests tbody:has(:checked) .specificity") == ticked == ["98.8%", "97.5%"]
    expect(page.locator("#link-problem")).to_be_hidden()
    visit(tests[20:23], link)  # the first of them is removed
    assert texts(page, "#tests tbody:has(:checked) .specificity") == ticked[1:]
    problem = page.inner_text("#link-problem")
    assert "1 test that the page does not have" in problem
    assert ("“Kit 19”" in problem) == labelled
    visit(address="#rows=1.2")
    assert "by row number" in page.inner_text("#link-problem")
    assert page.locator("#tests :checked").count() == 0


BROKEN_WORDS = """elements => elements.flatMap((element) => {
    const text = element.firstChild;
    return [...text.data.matchAll(/\\w+/g)].filter((word) => {
        const range = new Range();
        range.setStart(text, word.index);
        range.setEnd(text, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map(String);
})"""


def test_no_word_is_broken_at_any_width(visit):
    name = pl.format("Immunochromatographic antigen cassette {}", "test")
    page = visit(TABLES.with_columns(test=name), prevalence=0.0001)
    for place in range(3):
        page.locator("#tests input").nth(place).check()
    headings = page.locator("bdi, #series-figures th, #shortlist tbody th")
    for width in (360, 700, 896, 900, 930, 960, 1056, 1152, 1400):
        page.set_viewport_size({"width": width, "height": 800})
        assert headings.evaluate_all(BROKEN_WORDS) == [], width
        assert page.evaluate("document.documentElement.scrollWidth") <= width
