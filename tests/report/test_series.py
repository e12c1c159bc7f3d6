"""The report's two tests in series, in a real browser."""

import io
import itertools

import polars as pl
import pytest
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._tables.roles import Role
from tests.report.pages import DATA, SAMPLES, TABLES, downloaded, texts, tick

# For each of the page's goals: the metric, the target as typed, and the same as a bar.
GOALS = {
    "ppv": ("ppv", 50, {"at_least": 0.5}),
    "npv": ("npv", 99, {"at_least": 0.99}),
    "missed": ("expected_fn(100000)", 900, {"at_most": 900}),
}
DEPENDENCES = pl.DataFrame({"of_cases": [0.54, 0, 1, 0.1], "of_controls": [0.09, 0, 1, 0.8]})
# A real download of each would take too long, so this takes the text that the browser is handed.
CSV_OF_EACH_LINK = """async (links) => {
    const files = [];
    URL.createObjectURL = (blob) => { files.push(blob.text()); };
    HTMLAnchorElement.prototype.click = () => {};
    for (const link of links) {
        history.replaceState(null, "", link);
        dispatchEvent(new Event("hashchange"));
        document.getElementById("download-shortlist").click();
    }
    return Promise.all(files);
}"""


def by_serial(first, second, dependence, **options):
    """Expressions for the series at a prevalence of 4%: its figures, and a verdict by each goal."""
    series = pp.serial(first, second, dependence=dependence).at(0.04)
    metrics = [*(metric for metric, _, _ in GOALS.values()), "sensitivity", "specificity"]
    verdicts = [
        series.verdict(metric, **bar, **options).cast(pl.String).alias(f"by {goal}")
        for goal, (metric, _, bar) in GOALS.items()
    ]
    return [series.metrics(metrics, **options), *verdicts]


def assert_page_agrees(page, expected):
    """Check each row: the names of two tests, two dependences, and the result of `by_serial`."""
    expected = expected.unnest("metrics")
    expected = expected.rename(lambda name: name.replace("expected_fn_", "missed_per_"))
    goals = list(itertools.islice(itertools.cycle(GOALS), expected.height))
    links = [
        f"#prevalence=4&goal={goal}&target={GOALS[goal][1]}&search=nothing"
        f"&test={row['test']}&test={row['test_right']}"
        f"&dependence-cases={100 * row['of_cases']}&dependence-controls={100 * row['of_controls']}"
        for goal, row in zip(goals, expected.iter_rows(named=True), strict=True)
    ]
    files = page.evaluate(CSV_OF_EACH_LINK, links)
    found = pl.concat(pl.read_csv(io.StringIO(text), infer_schema=False)[-1] for text in files)
    assert found["verdict"].to_list() == [
        expected[f"by {goal}"][row] or "" for row, goal in enumerate(goals)
    ]
    figures = found.select(pl.col("^(ppv|npv|missed|sensitivity|specificity).*$").cast(pl.Float64))
    assert_frame_equal(figures, expected.select(figures.columns), rel_tol=1e-7, abs_tol=1e-7)
    return set(found["verdict"])


@pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("counts", {"confidence": 0.95}),
        ("counts", {"confidence": 0.9, "method": "exact"}),
        ("published", {"confidence": 0.95}),
        ("pooled", {"confidence": 0.9}),
    ],
)
def test_the_figures_limits_and_verdicts_are_those_of_serial(visit, kind, options):
    tests = TABLES[[0, 5, 21, 26, 30, 35]].drop("maker", "status")  # with every kind of zero
    if kind == "published":
        scored = pp.score(TABLES[19:28:3], ["sensitivity", "specificity"], confidence=0.95)
        tests = scored.select("test", "^(sensitivity|specificity).*$")
        tests[0, "specificity_lower"] = tests[0, "specificity_upper"] = None
    elif kind == "pooled":
        studies = pl.read_csv(DATA / "synthetic_review.csv")
        one_study = studies.head(1).with_columns(test=pl.lit("Single"))
        tests = pp.pool(pl.concat([studies, one_study]), by="test")
    pairs = tests.join(tests, how="cross").filter(pl.col("test") != pl.col("test_right"))
    pairs = pairs.join(DEPENDENCES, how="cross")
    roles = [name for name in tests.columns if name in list(Role)]
    first, second = (
        pp.from_columns(pairs, columns={role: role + end for role in roles})
        for end in ("", "_right")
    )
    dependence = {"cases": "of_cases", "controls": "of_controls"}
    expressions = by_serial(first, second, dependence, **options)
    expected = pairs.select("test", "test_right", *DEPENDENCES.columns, *expressions)
    verdicts = assert_page_agrees(visit(tests, **options), expected)
    if kind == "counts":
        assert verdicts == {"pass", "uncertain", "fail", ""}


def test_a_series_of_clustered_tests_inherits_their_correlation(visit):
    samples = SAMPLES.with_row_index("sample").with_columns(
        patient=pl.col("sample") % 40, other=pl.col("truth") != (pl.col("sample") % 20 < 2)
    )
    tests = {name: pp.labels("truth", name, cluster="patient") for name in ("call", "other")}
    table = pl.concat(
        samples.select(*test.cells(), *test.evidence(), test=pl.lit(name))
        for name, test in tests.items()
    )
    expressions = by_serial(*tests.values(), {"cases": 0.5, "controls": 0.1}, confidence=0.95)
    settings = {"test": "call", "test_right": "other", "of_cases": 0.5, "of_controls": 0.1}
    expected = samples.select(*expressions, **{key: pl.lit(x) for key, x in settings.items()})
    assert_page_agrees(visit(table), expected)


def test_a_series_has_a_verdict_and_a_row_and_two_different_tests(visit):
    page = visit(TABLES, "#target=20")
    tick(page, "Kit 21", "Kit 26", "Kit 24")
    assert "each class needs a dependence" in page.inner_text("#series tbody")
    assert downloaded(page).select("verdict", "ppv_lower").row(-1) == ("", None)
    page.fill("#dependence-cases", "0")
    page.fill("#dependence-controls", "0")
    assert texts(page, "#series .verdict") == ["✗ Fail", "✓ Pass"]
    assert page.is_visible("#independence")
    page.select_option("#first", label="Kit 26")
    assert page.inner_text("#series caption").startswith("Kit 26, confirmed by Kit 21,")
    page.fill("#dependence-cases", "54")
    page.fill("#dependence-controls-slider", "60")
    assert texts(page, "#series .verdict")[1] == "? Uncertain"
    assert page.is_hidden("#independence")
    for button in ("#download", "#download-shortlist"):
        row = downloaded(page, button).select("rank", "test", "verdict", "^dependence.*$").row(-1)
        assert row == (None, "Kit 26, confirmed by Kit 21", "uncertain", 0.54, 0.6)

    page.fill("#dependence-cases", "101")
    expect(page.locator("#dependence-problem")).to_contain_text("54% among cases and 60% among")
    page.get_by_role("button", name="Remove Kit 26").click()
    assert page.inner_text("#series caption").startswith("Kit 21, confirmed by Kit 24")
    assert page.is_visible("#no-false-alarms")


def test_a_link_may_have_one_dependence_but_not_one_test_twice(visit):
    page = visit(TABLES, "#test=Kit 21&test=Kit 26&dependence=12.5")
    assert "12.5% among cases and 12.5% among controls" in page.inner_text("#series caption")
    assert page.is_hidden("#link-problem")
    visit(address="#test=Kit 21&test=Kit 26&series=Kit 26&series=Kit 26")
    assert page.inner_text("#series caption").startswith("Kit 21, confirmed by Kit 26,")
    assert "“series=Kit 26”" in page.inner_text("#link-problem")
