"""The report's figures, and what it says about them, in a real browser."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._limits.methods import METHODS
from polars_prevalence._report import contents
from tests.report.pages import CATALOGUE, DATA, HOSTILE, SAMPLES, TABLES, downloaded, names, texts


def counted(**sampling):
    counts = pp.labels("truth", "call", **sampling)
    return SAMPLES.select(*counts.cells(), *counts.evidence(), test=pl.lit("Kit"))


@pytest.mark.parametrize(
    ("frame", "method"),
    [
        (TABLES, None),
        (TABLES, "bounds"),
        (TABLES, "exact"),
        (pp.shrink(TABLES), None),
        (counted(cluster="patient"), None),
        (TABLES, "mover"),
        (pl.read_csv(CATALOGUE), None),
        (pp.pool(pl.read_csv(DATA / "synthetic_review.csv"), by="test"), None),
    ],
    ids=["counts", "bounds", "exact", "shrunk", "clustered", "mover", "published", "pooled"],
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
        for_missed = None if method == "bounds" else method  # that suits only PPV and NPV
        cases = pp.score(frame, "expected_fn(100000)", method=for_missed, **given)
        scored = pp.score(frame, ["ppv", "npv"], method=method, **given)
        scored = scored.hstack(cases.select(f"^{missed}.*$"))
        figures = pl.col(f"^(ppv|npv|{missed})(_lower|_upper)?$").cast(pl.Float64)
        assert_frame_equal(
            *(table.sort("test").select(figures) for table in (got, scored)),
            rel_tol=1e-9,
            abs_tol=1e-10,
        )
        given["method"] = for_missed if goal == "missed" else method
        judged = pp.score(frame, f"verdict({verdict})", **given).sort("test")[:, -1]
        assert got.sort("test")["verdict"].to_list() == judged.cast(str).fill_null("").to_list()
        cautious = -got[f"{missed}_upper"] if goal == "missed" else got[f"{goal}_lower"]
        assert cautious.is_sorted(descending=True, nulls_last=True)
        assert names(page) == got["test"].head(25).to_list()
        shown = [float(text.strip("%–") or "nan") / 100 for text in texts(page, "#tests .ppv")]
        estimates = got["ppv"].head(25).fill_null(float("nan")).to_list()
        assert shown == pytest.approx(estimates, abs=0.000501, nan_ok=True)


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
    assert "based on the published limits" in page.inner_text("#tests caption")


def test_names_stay_text_and_odd_rows_break_nothing(visit):
    frame = pl.DataFrame(
        {HOSTILE: [HOSTILE, "none", None], "sens": [0.9, None, 0], "spec": [0.95, 0.9, 1]}
    ).with_columns(pl.col(HOSTILE).alias("@" + HOSTILE))
    page = visit(frame, label=HOSTILE, title=HOSTILE)
    assert names(page) == [HOSTILE, "none", "Row 3"]
    assert page.text_content("h1") == HOSTILE
    assert page.locator("img").count() == 0
    assert "about 15 have the condition" in page.inner_text("#sentence")
    page.fill("#search", "<img")
    assert page.locator("#tests mark").all_inner_texts() == ["<img"]
    page.fill("#search", "")
    for place in (0, 1):
        page.locator("#tests input").nth(place).check()
    page.reload()  # so the name has been through the link too
    for place in ("#shortlist bdi", "#ppv-legend bdi", "#first option"):
        assert texts(page, place) == [HOSTILE, "none"]
    assert page.locator("img").count() == 0
    for _ in range(2):
        page.locator("#shortlist button").first.click()
    table = downloaded(page)
    assert (table[0, 1], table[0, -1], table.columns[-1][:3]) == ("'" + HOSTILE,) * 2 + ("'@=",)
    page.locator("#tests input").last.check()
    assert "do not say" in page.inner_text("#sentence")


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
        (["--no-strict", "--method", "wilson"], 2, "one of 'log', 'exact', 'bounds', 'mover'"),
    ):
        assert message in command("report", "t.csv", "-o", "r.html", *options, status=status).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
    assert "1 row had" in command("report", "t.csv", "-o", "r.html", "--no-strict").stderr


def test_limits_that_differ_are_never_written_alike(visit):
    page = visit(pl.select(tp=8_000_000, fn=2_000_000, fp=1_000_000, tn=9_000_000))
    assert page.inner_text("#tests .sensitivity small") == "79.98% to 80.02%"


def test_notes_are_in_plain_words(command, visit):
    Path("t.csv").write_text("sens,sens_lower,sens_upper,spec\n0.5,0.7,0.9,0.9\n95,0.7,0.9,0.9\n")
    command("report", "t.csv", "-o", "r.html", "--no-strict")
    notes = visit().inner_text("#notes")
    assert "1 row had an invalid value, and got no figures" in notes
    assert "Limits that depend on them are left blank." in notes
    assert "null" not in notes


def html_of(frame, folder, **options):
    """A page's text before its scripts run, with single spaces."""
    pp.report(frame, folder / "r.html", **options)
    return " ".join((folder / "r.html").read_text("utf-8").partition("<script")[0].split())


METHODS_TEXTS = {
    "Wilson limits": (TABLES, None),
    "exact (Clopper-Pearson) limits": (TABLES, "exact"),
    "effective sample size": (counted(weight="weight"), None),
    "in clusters": (counted(cluster="patient"), None),
    "taken to be 95% limits": (
        pl.select(sens=0.9, sens_lower=0.8, sens_upper=0.95, spec=0.9),
        None,
    ),
    "no test has limits": (pl.select(sens=0.9, spec=0.9), None),
}


@pytest.mark.filterwarnings("ignore:the table has neither")
@pytest.mark.parametrize("words", METHODS_TEXTS)
def test_the_methods_are_those_of_the_table_s_evidence(words, tmp_path):
    frame, method = METHODS_TEXTS[words]
    html = html_of(frame, tmp_path, method=method)
    assert [other for other in METHODS_TEXTS if other in html] == [words]


@pytest.mark.parametrize("method", ["log", "bounds", "mover"])
def test_a_method_for_two_rates_leaves_each_rate_its_wilson_limits(method, tmp_path):
    assert "95% Wilson limits" in html_of(TABLES, tmp_path, method=method)


def test_a_method_is_described_by_its_row_of_the_table(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "new", METHODS["exact"]._replace(title=None, caution="very wide"))
    html = html_of(TABLES, tmp_path, method="new")
    assert "95% new limits" in html
    assert "cautiously: very wide" in html
    assert "Wilson" not in html


def test_a_long_ranking_is_said_to_be_flattered_or_shrunk(command, tmp_path):
    assert "flattered" not in html_of(TABLES.head(19), tmp_path)
    assert "The best of these 20 tests are likely flattered" in html_of(TABLES.head(20), tmp_path)
    html = html_of(pp.shrink(TABLES, by="maker"), tmp_path)
    assert html.count("shrunk towards") == 2  # by the ranking, and by the shortlist
    assert "flattered" not in html
    assert "could not be shrunk" not in html
    TABLES.write_parquet("t.parquet")
    command("report", "t.parquet", "--shrink-by", "maker", "-o", "asked.html")
    assert Path("asked.html").read_text("utf-8") == Path("r.html").read_text("utf-8")
    with pytest.warns(pp.PrevalenceWarning):
        html = html_of(TABLES, tmp_path, shrink_by=pl.col("test") == "Kit 3")
    assert "For 1 of them, one rate or both could not be shrunk" in html
