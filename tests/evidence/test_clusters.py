"""Limits of counts whose rows were sampled in clusters and strata."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp
from tests.synthetic import ROWS

RAISES = pl.exceptions.InvalidOperationError


def synthetic_patients(patients=30, seed=1):
    """Patients with 1 to 12 rows, whose effect moves the truth and the calls."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), random.integers(1, 13, patients))
    effect = random.normal(size=patients)[patient]
    y = effect + random.normal(size=len(patient)) > 0.3
    s = 1.5 * y + effect + random.normal(size=len(patient))
    columns = {"id": patient, "site": patient % 3, "g": patient % 2, "w": 1 + patient % 3}
    frame = pl.DataFrame({**columns, "y": y, "s": s, "z": s > 1})
    return frame.sample(fraction=1, shuffle=True, seed=seed)


PATIENTS = synthetic_patients()
DESIGNS = [{"cluster": "id"}, {"cluster": "id", "weight": "w"}]


def ends(expr, frame):
    found = frame.select(expr).item()
    return found["lower"], found["upper"]


def covariance(table, first, second):
    """The delta method on the stored covariances of the cells, for two rates."""
    gradients = []
    for hits, misses in (first, second):
        size = table[hits] + table[misses]
        gradients.append({hits: table[misses] / size**2, misses: -table[hits] / size**2})
    return sum(
        u * v * table.get(f"{a}_{b}_covariance", table.get(f"{b}_{a}_covariance"))
        for a, u in gradients[0].items()
        for b, v in gradients[1].items()
    )


def test_variances_and_covariances_match_r_survey(reference):
    mitoses = reference("data/clustered_mitoses")
    frames = {
        "mitotic microscope": mitoses.filter(modality="microscope"),
        "mitotic scanner.A": mitoses.filter(modality="scanner.A"),
        "thyroids": reference("data/clustered_parathyroids"),
        "synthetic": reference("data/clustered_synthetic").with_row_index("1"),
    }
    cells_of = {"sensitivity": ("tp", "fn"), "specificity": ("tn", "fp")}
    expected = reference("expected/survey_rates")
    for _, rates in expected.group_by("dataset", "test", "design"):
        row = rates.row(0, named=True)
        words = dict(word.partition("=")[::2] for word in row["design"].split())
        table = pp.evaluate(
            frames[row["dataset"]],
            "truth",
            predicted=row["test"],
            cluster=words["ids"],
            strata=(words["strata"] or "stratum") if "strata" in words else None,
            weight="weight" if "weights" in words else None,
        ).row(0, named=True)
        assert table["cluster_degrees"] == row["df_design"]
        for rate, variance in rates.select("rate", "variance").rows():
            found = covariance(table, cells_of[rate], cells_of[rate])
            assert found == pytest.approx(variance, rel=1e-9)
        if row["covariance"] is not None:
            found = covariance(table, *cells_of.values())
            assert found == pytest.approx(row["covariance"], rel=1e-9, abs=1e-15)


def jackknife_error(frame, metric):
    ids = frame["id"].unique()
    samples = frame.join(ids.to_frame("left_out"), how="cross").filter(
        pl.col("id") != pl.col("left_out")
    )
    values = samples.group_by("left_out").agg(value=metric)["value"].to_numpy()
    return values.std() * (len(ids) - 1) ** 0.5


@pytest.mark.parametrize("confidence", [0.95, 0.8])
def test_a_rate_has_wilsons_limits_at_its_effective_size(confidence, backend):
    cases = PATIENTS.filter("y").group_by("id").agg(x=pl.sum("z"), n=pl.len())
    x = cases["x"].to_numpy().astype(float)
    n = cases["n"].to_numpy().astype(float)
    f = x.sum() / n.sum()
    variance = 30 / 29 * ((x - f * n) ** 2).sum() / n.sum() ** 2
    level = (1 + confidence) / 2
    t = stats.t.ppf(level, n.sum() ** 2 / (n**2).sum() - 1)
    size = f * (1 - f) / variance * (stats.norm.ppf(level) / t) ** 2
    expected = proportion_confint(f * size, size, 1 - confidence, "wilson")
    counts = pp.labels("y", "z", cluster="id")
    found = ends(counts.interval("sensitivity", confidence=confidence), PATIENTS)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("strata", [2, 6])
def test_each_stratum_takes_a_degree_of_freedom(strata):
    """For equal clusters, it is Korn and Graubard's interval: t has clusters - strata degrees."""
    hits = np.array([9, 1, 8, 3, 10, 2, 7, 0, 9, 4, 6, 1])  # of 10 rows in each of 12 clusters
    rows = pl.DataFrame({"id": np.repeat(range(12), 10), "y": 1}).with_columns(
        z=pl.Series((np.arange(10) < hits[:, None]).ravel()), site=pl.col("id") // (12 // strata)
    )
    rates = hits.reshape(strata, -1) / 10
    variance = sum(stats.sem(of_stratum) ** 2 for of_stratum in rates) / strata**2
    f = rates.mean()
    size = max(f * (1 - f) / variance, 12)
    size *= (stats.norm.ppf(0.975) / stats.t.ppf(0.975, 12 - strata)) ** 2
    found = pp.evaluate(rows, "y", predicted="z", cluster="id", strata="site", confidence=0.95)
    limits = found.select("sensitivity_lower", "sensitivity_upper").row(0)
    assert limits == pytest.approx(proportion_confint(f * size, size, method="wilson"))


@pytest.mark.parametrize("metric", ["youden", "mcc", "dor"])
def test_the_covariances_are_kept(metric):
    """The two rates err in opposite ways here, and the prevalence goes with both."""
    frame = synthetic_patients(150)
    lower, upper = ends(pp.labels("y", "z", cluster="id").interval(metric), frame)
    value = getattr(pp.labels("y", "z"), metric)()
    if metric == "dor":
        lower, upper = np.log([lower, upper])
        value = value.log()
    error = jackknife_error(frame, value)
    assert (upper - lower) / 2 / 1.98 == pytest.approx(error, rel=0.1)


@pytest.mark.parametrize(
    ("design", "backend"),
    [(DESIGNS[0], "native"), (DESIGNS[1], "fused")],
    indirect=["backend"],
)
def test_every_context_and_a_stored_table_agree(design, backend, tmp_path):
    def results(counts):
        return [counts.interval("ppv", confidence=0.9)]

    counts = pl.col("y").prevalence.labels("z", **design)
    grouped = PATIENTS.group_by("g").agg(results(counts)).sort("g")
    for engine in ("in-memory", "streaming"):
        query = PATIENTS.lazy().group_by("g").agg(results(counts)).sort("g")
        assert_frame_equal(query.collect(engine=engine), grouped)
    windows = PATIENTS.select("g", *(result.over("g") for result in results(counts)))
    assert_frame_equal(windows.unique("g").sort("g"), grouped)
    assert_frame_equal(PATIENTS.filter(g=0).select(results(counts)), grouped.head(1).drop("g"))

    table = PATIENTS.group_by("g").agg(counts.cells()).sort("g")
    table.write_parquet(tmp_path / "table.parquet")
    stored = pl.scan_parquet(tmp_path / "table.parquet")
    assert_frame_equal(stored.select("g", *results(pp.counts(weighted=True))).collect(), grouped)


def test_one_row_to_a_cluster_is_nearly_independent_rows():
    rows = ROWS.with_row_index("id")
    for metric in ("f1", "lr_positive", "youden"):
        clustered = ends(pp.labels("y", "guess", cluster="id").interval(metric), rows)
        plain = ends(pp.labels("y", "guess").interval(metric), rows)
        assert clustered[1] - clustered[0] == pytest.approx(plain[1] - plain[0], rel=0.04)


def test_frequency_weights_are_repeated_rows():
    repeated = PATIENTS[np.repeat(range(PATIENTS.height), PATIENTS["w"])]
    weighted = pp.labels("y", "z", weight="w", frequency=True, cluster="id")
    plain = pp.labels("y", "z", cluster="id")
    assert_frame_equal(
        PATIENTS.select(weighted.cells()), repeated.select(plain.cells()), check_dtypes=False
    )


def test_a_perfect_rate_counts_each_cluster_once():
    rows = pl.DataFrame({"y": 1, "z": 1, "id": np.repeat(range(10), 20)})
    size = 10 * (stats.norm.ppf(0.975) / stats.t.ppf(0.975, 9)) ** 2
    found = ends(pp.labels("y", "z", cluster="id").interval("sensitivity"), rows)
    assert found == pytest.approx(proportion_confint(size, size, method="wilson"))


@pytest.mark.parametrize("frame", [PATIENTS.with_columns(id=7), PATIENTS.clear()])
def test_one_cluster_gives_null_limits(frame):
    counts = pp.labels("y", "z", cluster="id")
    for metric in ("sensitivity", "dor", "youden"):
        assert ends(counts.interval(metric), frame) == (None, None)


@pytest.mark.parametrize("ids", [[1, None, 2], ["a", " ", "b"], [1.0, np.nan, 2.0]])
def test_a_missing_id(ids):
    rows = pl.DataFrame({"y": [1, 1, 0], "z": [1, 1, 0], "id": ids})
    counted = ["tp", "fp", "fn", "tn", "cluster_count"]
    with pytest.raises(RAISES, match=r"cluster \(column 'id'\) is missing"):
        rows.select(pp.labels("y", "z", cluster="id").f1())
    lenient = pp.labels("y", "z", cluster="id", strict=False)
    assert rows.select(lenient.cells()).select(counted).row(0) == (1, 0, 0, 1, 2)

    with pytest.raises(pp.PrevalenceError, match=r"strata \(column 'id'\) is missing"):
        pp.evaluate(rows, "y", predicted="z", strata="id")
    table = pp.evaluate(rows, "y", predicted="z", strata="id", strict=False)
    assert table.select(counted).row(0) == (1, 0, 0, 1, 2)


def test_a_cluster_in_two_strata_is_refused():
    def limits(rows, cluster):
        return pp.evaluate(rows, "y", score="s", cluster=cluster, strata="site", confidence=0.95)

    afresh = PATIENTS.with_columns(id=(pl.col("id") // 3).cast(pl.String).cast(pl.Categorical))
    with pytest.raises(pp.PrevalenceError, match=r"the cluster \w+ has rows in more than one"):
        limits(afresh, "id")
    assert_frame_equal(limits(afresh, pl.struct("site", "id")), limits(PATIENTS, "id"))


@pytest.mark.parametrize("function", [pp.labels, pp.ranking])
def test_an_expression_takes_no_strata(function):
    """It cannot see the clusters of a stratum that lie outside its own group."""
    with pytest.raises(TypeError, match="strata"):
        function("y", "z", strata="site")


def test_a_lone_cluster_is_compared_with_the_whole_sample():
    rows = pl.DataFrame({"y": 1, "z": [1, 1, 1, 0, 0, 0], "id": [1, 1, 2, 2, 3, 3]})
    table = pp.evaluate(rows, "y", predicted="z", cluster="id", strata=pl.col("id") == 3)
    table = table.row(0, named=True)
    # The residuals are 1 and 0 in one stratum, and -1 alone in the other.
    assert covariance(table, ("tp", "fn"), ("tp", "fn")) == pytest.approx((2 * 0.5 + 1) / 36)


@pytest.fixture(scope="module")
def table():
    counts = pp.labels("y", "z", cluster="id")
    return PATIENTS.select(counts.cells())


def test_a_clustered_table_is_not_read_as_plain_counts(table):
    plain = pp.counts()
    assert table.select(plain.f1()).item() > 0
    for limits in (
        plain.at(0.1).interval("ppv"),
        plain.verdict("f1", at_least=0.5),
        pp.compare(pp.rates(0.9, 0.9), plain).difference("sensitivity"),
    ):
        with pytest.raises(RAISES, match=r"pp.from_columns\(frame\)"):
            table.select(limits)


def test_a_text_file_a_chart_and_the_report_keep_the_clusters(table, command):
    lower, upper = ends(pp.labels("y", "z", cluster="id").interval("sensitivity"), PATIENTS)
    table.write_csv("table.csv")
    scored = command("score", "table.csv", "-m", "sensitivity", "--confidence", "0.95").frame
    assert scored.select("sensitivity_lower", "sensitivity_upper").row(0) == pytest.approx(
        (lower, upper)
    )
    digits = f"{lower:.9f}"[:7]
    assert digits in pp.plot.intervals(table, "sensitivity").to_json()
    command("report", "table.csv", "-o", "report.html")
    assert digits in Path("report.html").read_text(encoding="utf-8")
