"""The `evaluate` command, against the functions that it wraps."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.synthetic import ROWS

TESTS = pl.DataFrame({"test": ["a", "b"], "sensitivity": [0.9, 0.8], "specificity": [0.95, 0.99]})


@pytest.fixture(autouse=True)
def _files(tmp_path):
    TESTS.write_csv(tmp_path / "tests.csv")
    TESTS.write_parquet(tmp_path / "tests.parquet")


def test_evaluate_counts(command):
    names = {True: "sick", False: "well"}
    rows = ROWS.with_columns(pl.col("y", "guess").replace_strict(names))
    pl.concat([rows, rows.head(3).with_columns(y=pl.lit("NA"))]).write_csv(
        "p.csv", separator=";", decimal_comma=True
    )
    common = ["evaluate", "p.csv", "--truth", "y", "--predicted", "guess"]
    result = command(*common, "--positive", "sick", "--by", "g", "-p", "1%", "--confidence", "0.95")
    counts = ROWS.group_by("g").agg(pp.labels("y", "guess").cells()).sort("g")
    assert_frame_equal(
        result.frame, pp.score(counts, prevalence=0.01, confidence=0.95), check_dtypes=False
    )
    assert "left out 3 rows" in result.stderr
    weighted = command(*common, "--positive", "sick", "--weight", "w").frame
    assert weighted.row(0)[:4] == pytest.approx(
        ROWS.select(pp.labels("y", "guess", weight="w").cells()[:4]).row(0)
    )
    assert (
        "'ill' never occurs in 'y', which has 'NA', 'sick', 'well'"
        in command(*common, "--positive", "ill", status=1).stderr
    )
    assert "--positive" in command(*common, status=1).stderr


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_evaluate_scores(command, name):
    ROWS.write_csv("p.csv")
    ROWS.write_parquet("p.parquet")
    common = ["evaluate", name, "--truth", "y", "--score", "s"]
    frame = command(
        *common, "--by", "g", "-p", "0.2,0.3", "--maximize", "recall", "--at-least", "ppv=50%"
    ).frame
    curve, ranking = pp.sweep(ROWS, "y", "s", by="g"), pp.ranking("y", "s")
    best = pp.best_threshold(curve, "recall", at_least={"ppv": 0.5}, prevalence=[0.2, 0.3], by="g")
    assert_frame_equal(
        frame.select("g", "threshold", "tp", "ppv"), best.select("g", "threshold", "tp", "ppv")
    )
    summaries = ROWS.filter(g=0).select(ranking.roc_auc(), ranking.average_precision(0.2))
    assert_frame_equal(frame.select(summaries.columns).head(1), summaries)
    fixed = command(
        *common, "--threshold", "0.5", "--confidence", "0.95", "--positive", "true"
    ).frame
    assert fixed["roc_auc_lower"][0] == pytest.approx(
        ROWS.select(ranking.roc_auc_interval()).item()["lower"]
    )
    assert fixed.select("tp", "fp", "fn", "tn").equals(ROWS.select(ranking.cut(0.5).cells()))
    assert "maximises f1" in command(*common).stderr
    command(*common, "--predicted", "guess", status=2)


@pytest.fixture
def run(command):
    def run(content, *options, name="t.csv", verb="score", status=0):
        Path(name).write_text(content, "utf-8")
        return command(verb, name, *options, status=status)

    return run


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ('"2,100"|"1,050"|900|30.5', []),
        ('2.100|1.050|900|"30,5"', []),
        ('"2,100"|"1,050"|900|30', ["--decimal", "."]),
        ("2.100|1.050|900|30", ["--decimal", ","]),
    ],
)
def test_scores_are_read_as_counts_are(run, cells, options):
    lines = "".join(f"{y},{s}\n" for y, s in zip("1100", cells.split("|"), strict=True))
    result = run("y,s\n" + lines, "--truth", "y", "--score", "s", *options, verb="evaluate")
    assert result.frame["roc_auc", "threshold"].row(0) == (1, 1050)


SCORES = ["--truth", "y", "--score", "s"]


@pytest.mark.parametrize("verb", [["evaluate"], ["monitor", "--validation", "t.csv"]])
def test_a_threshold_on_another_scale_than_the_scores(run, verb):
    def cut(unit, threshold, **expected):
        rows = "".join(f"{y},{s}{unit}\n" for y, s in zip("11000", (90, 40, 60, 9, 0), strict=True))
        options = *verb[1:], *SCORES, "--threshold", threshold
        return run("y,s\n" + rows, *options, verb=verb[0], **expected).stderr

    assert "50% means 0.5, but 's' goes up to 90: give --threshold" in cut("", "50%", status=1)
    assert "no score reaches 50: 's' goes up to 0.9" in cut("%", "50")
    assert "goes up to" not in cut("%", "50%") + cut("", "50") + cut("", "0.5")


@pytest.mark.parametrize(
    "verb", [["pool"], ["evaluate", *SCORES], ["monitor", "--validation", "t.csv", *SCORES]]
)
@pytest.mark.parametrize("keys", [("Rapid", "rapid"), ("1", "1.0"), "12"])
def test_groups_that_are_spelled_in_two_ways(run, verb, keys):
    rows = "".join(f"{key},{y},{y},9,2,1,30\n" for key in keys for y in (0, 1))
    result = run("g,y,s,tp,fp,fn,tn\n" + rows, *verb[1:], "--by", "g", verb=verb[0])
    assert result.frame.height == 2
    assert (f"{keys[1]!r} are separate groups of 'g'" in result.stderr) == (keys != "12")


LABELS = ["--truth", "y", "--predicted", "p", "--positive", "Sick"]


@pytest.mark.parametrize("odd", [".,Sick", "<NA>,Sick", "Sick,#N/A"])
def test_labels_in_the_command_and_in_python(run, odd):
    result = run(f"y,p\nSick,Sick\nsick , SICK\nWell,Well\n{odd}\n", *LABELS, verb="evaluate")
    own = pl.read_csv("t.csv").select(pp.labels("y", "p", positive="Sick").cells())
    assert result.frame["tp", "fp", "fn", "tn"].row(0) == own.row(0) == (2, 0, 0, 1)
    assert "'Well'" in result.stderr


@pytest.mark.parametrize(("guess", "remedy"), [("0.9", "--score"), ("1", "labels alike")])
def test_predictions_that_are_not_the_labels(run, guess, remedy):
    content = f"y,p\nSick,{guess}\nWell,0\n"
    assert remedy in run(content, *LABELS, verb="evaluate", status=1).stderr


@pytest.mark.parametrize(
    "other",
    ["1,1\n0,0", "Ill,Ill\nWell,Well", "#REF!,Sick\nSick,Sick", "y,p\nSick,Sick\nWell,Well"],
)
def test_files_with_different_labels(run, other):
    Path("other.csv").write_text(f"y,p\n{other}\n")
    said = run("y,p\nSick,Sick\nWell,Well\n", "other.csv", *LABELS, verb="evaluate", status=1)
    assert "other.csv" in said.stderr


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_a_column_of_prevalences_as_in_the_function(command, name):
    local = pl.col("g") / 10 + 0.1
    rows = ROWS.with_columns(local=local, local_lower=local / 2, local_upper=local * 2)
    rows.write_csv("p.csv")
    rows.write_parquet("p.parquet")
    common = ["evaluate", name, "--truth", "y", "--predicted", "guess", "-p", "local", "-m", "ppv"]
    found = command(*common, "--by", "g", "--confidence", "0.95").frame
    expected = pp.evaluate(
        rows, "y", predicted="guess", by="g", prevalence="local", metrics="ppv", confidence=0.95
    )
    assert_frame_equal(found, expected)
    assert "add its column to --by" in command(*common, status=1).stderr


def test_scenarios_as_in_the_function(command):
    ROWS.write_csv("p.csv")
    Path("places.csv").write_text("place,prevalence (%)\nclinic,20\nstreet,0.5\n")
    common = ["evaluate", "p.csv", *SCORES, "-m", "ppv", "--scenarios", "places.csv"]
    places = pl.DataFrame({"place": ["clinic", "street"], "prevalence": [0.2, 0.005]})
    expected = pp.evaluate(ROWS, "y", score="s", metrics="ppv", prevalence=places)
    assert_frame_equal(command(*common).frame, expected)
    assert "not both" in command(*common, "-p", "1%", status=2).stderr


PATIENTS = ROWS.with_columns(patient=pl.int_range(pl.len()) % 23)
CLUSTERED = ["--truth", "y", "--predicted", "guess", "--cluster", "patient", "-m", "ppv"]


@pytest.mark.parametrize("dtype", [pl.Int16, pl.Float64, pl.Categorical])
def test_a_patient_in_two_files_is_one_patient(command, dtype):
    PATIENTS.head(100).write_csv("a.csv")
    ids = pl.col("patient").cast(pl.String).cast(dtype)
    PATIENTS.slice(100).with_columns(ids).write_parquet("b.parquet")
    found = command("evaluate", "a.csv", "b.parquet", *CLUSTERED, "--confidence", "0.95").frame
    expected = PATIENTS.select(pp.labels("y", "guess", cluster="patient").interval("ppv")).item()
    assert found["cluster_count"].item() == 23
    assert found["ppv_lower"].item() == pytest.approx(expected["lower"])


def test_a_repeated_cluster_option_names_an_id_of_several_columns(command):
    rows = PATIENTS.with_columns(ward=pl.col("patient") // 4, patient=pl.col("patient") % 4)
    rows.head(100).write_csv("a.csv")
    rows.slice(100).write_parquet("b.parquet")
    found = command("evaluate", "a.csv", "b.parquet", *CLUSTERED, "--cluster", "ward").frame
    assert found["cluster_count"].item() == 23


def test_a_patient_on_two_workers_is_one_patient(command):
    pytest.importorskip("distributed")
    PATIENTS.head(100).write_parquet("a.parquet")
    PATIENTS.slice(100).write_parquet("b.parquet")
    found = command("evaluate", "a.parquet", "b.parquet", *CLUSTERED, "--scheduler", "local").frame
    expected = pp.evaluate(PATIENTS, "y", predicted="guess", cluster="patient", metrics="ppv")
    assert_frame_equal(found, expected)


def test_ids_that_may_or_may_not_be_the_same(command):
    PATIENTS.with_columns(pl.col("patient").cast(pl.String).str.zfill(3)).write_csv("a.csv")
    PATIENTS.write_parquet("b.parquet")
    said = command("evaluate", "a.csv", "b.parquet", *CLUSTERED, status=1).stderr
    assert "a.csv: 'patient' is text here, such as '000'" in said


@pytest.mark.parametrize(
    ("positive", "negative", "options"),
    [
        ("R", "NR", ["--positive", "R", "--negative", "NR"]),
        ("1", "0", ["--negative", "0"]),
        ("2.0", "1", ["--positive", "2", "--negative", "1", "--negative", "0"]),
    ],
)
def test_indeterminate_results(run, positive, negative, options):
    pairs = [(positive, positive), (positive, "grey"), (negative, negative), ("QNS", positive)]
    content = "y,p\n" + "".join(f"{truth},{call}\n" for truth, call in pairs)
    options = [*LABELS[:4], *options]
    assert "--indeterminate" in run(content, *options, verb="evaluate", status=1).stderr
    result = run(content, *options, "--indeterminate", "wrong", verb="evaluate")
    assert result.frame["tp", "fp", "fn", "tn", "indeterminate"].row(0) == (1, 0, 1, 1, 1)
    assert "indeterminate is 'QNS'" in result.stderr


def test_a_third_label_must_be_named(run):
    content = "y,p\nSick,Sick\nWell,Well\n well,Well\nSick,Weak\n"
    assert "--negative" in run(content, *LABELS, verb="evaluate", status=1).stderr
    found = run(content, *LABELS, "--positive", "Weak", verb="evaluate").frame
    assert found["tp", "fp", "fn", "tn"].row(0) == (2, 0, 0, 2)


@pytest.mark.parametrize("negative", [(), ("--negative", "Well", "--indeterminate", "exclude")])
def test_a_header_that_is_repeated_in_another_case(run, negative):
    content = "y,p\nSick,Sick\nY,P\nWell,Well\n"
    assert "header again" in run(content, *LABELS, *negative, verb="evaluate", status=1).stderr


def test_a_prevalence_under_a_percent_header(run):
    content = "y,s,Prevalence (%)\n1,0.9,{0}\n0,0.1,{0}\n"
    options = *SCORES, "--prevalence", "Prevalence (%)", "--method", "delong"
    assert "as 1%" in run(content.format(0.5), *options, verb="evaluate", status=1).stderr
    assert run(content.format("0.5%"), *options, verb="evaluate").frame["prevalence"][0] == 0.005


def test_a_second_file_in_other_numbers_is_refused(run):
    Path("other.csv").write_text("y,p\n1,1\n0,0\n")
    options = "other.csv", *LABELS[:4], "--positive", "2"
    assert "other.csv" in run("y,p\n2,2\n1,1\n", *options, verb="evaluate", status=1).stderr


def test_lower_scores_and_a_threshold_for_each_model(run):
    content = "y,a,b\n1,20,25\n1,31,29\n0,30,38\n0,40,39\n"
    options = "--truth", "y", "--score", "a", "--score", "b"
    assert "give --lower-is-positive" in run(content, *options, verb="evaluate").stderr
    cuts = "--lower-is-positive", "--threshold", "31", "--threshold", "25"
    found = run(content, *options, *cuts, verb="evaluate").frame
    assert found["roc_auc", "threshold", "tp", "fp"].rows() == [(0.75, 31, 2, 1), (1, 25, 1, 0)]
    run(content, *options, *cuts, "--threshold", "9", verb="evaluate", status=2)


def test_a_column_of_thresholds(run):
    content = "g,y,s,Cut\na,1,31,30\na,0,29,30\nb,1,34,35\nb,0,>40,38\n"
    options = *SCORES, "--threshold", "cut", "--by", "g"
    found = run(content, *options, verb="evaluate").frame
    assert found["threshold", "tp", "fp"].rows() == [(30, 1, 0), (None, 0, 1)]
    said = run(content.replace("38", "45"), *options, verb="evaluate", status=1).stderr
    assert "may be on either side of 45" in said
    assert (
        "'cutoff'"
        in run(content, *SCORES, "--threshold", "cutoff", verb="evaluate", status=1).stderr
    )


def test_the_brier_score(run):
    found = run("y,s\n1,0.9\n0,0.3\n", *SCORES, "-m", "brier,ppv", verb="evaluate").frame
    assert found["brier"].item() == pytest.approx(0.05)


def test_an_audit(run):
    content = "y,p\n" + "1,1\n" * 8 + "0,1\n" * 12 + "1,0\n" + "0,0\n" * 19 + ",0\n" * 80
    assert "with --audit" in run(content, *LABELS[:4], verb="evaluate", status=1).stderr
    result = run(content, *LABELS[:4], "--audit", "-m", "recall", verb="evaluate")
    assert result.frame.row(0) == pytest.approx((120, 40, 8 / 13))
    assert not result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["evaluate", "empty.csv", *SCORES],
        ["evaluate", "empty.csv", "--truth", "y", "--predicted", "s", "--by", "g"],
        ["monitor", "empty.csv", "--validation", "full.csv", *SCORES],
        ["monitor", "full.csv", "--validation", "empty.csv", *SCORES],
    ],
)
def test_a_file_without_rows(command, arguments):
    Path("empty.csv").write_text("y,s,g\n")
    Path("full.csv").write_text("y,s,g\n" + "1,1,a\n0,0,a\n" * 20)
    (line,) = command(*arguments, status=1).stderr.splitlines()
    assert "empty.csv: there are no rows" in line
    # Beside a file with rows, it changes nothing.
    Path("full copy.csv").write_text(Path("full.csv").read_text())
    filled = [argument.replace("empty", "full copy") for argument in arguments]
    assert_frame_equal(command(*filled, "empty.csv").frame, command(*filled).frame)


@pytest.mark.parametrize(
    "keys", [("Li\u00e8ge", "Lie\u0300ge"), ("a b", "a\u00a0b"), ("x", "x\u200b")]
)
def test_one_name_in_two_unicode_forms(run, keys):
    rows = "".join(f"{key},{y},{y}\n" for key in keys for y in (0, 1))
    said = run("g,y,s\n" + rows, *SCORES, "--by", "g", verb="evaluate", status=1).stderr
    assert "in 'g' differ only in spaces, invisible characters or Unicode form" in said
