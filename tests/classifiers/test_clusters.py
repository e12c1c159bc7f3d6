"""`cluster=` and `strata=` in the frame functions, against the expressions and a plain sum."""

import itertools

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.evidence.test_clusters import covariance

CELLS = ["tp", "fp", "fn", "tn"]


def _patients():
    """Synthetic: 40 patients with unequal numbers of rows, at four sites, one of a lone patient."""
    random = np.random.default_rng(4)
    patient = np.repeat(np.arange(40), random.integers(1, 12, 40))
    effect = random.normal(size=40)[patient]
    y = random.random(len(patient)) < 0.4
    score = (1.5 * y + effect + random.normal(size=len(y))).round(1)
    return pl.DataFrame(
        {
            "patient": patient,
            "site": np.where(patient == 0, 9, patient % 3),
            "g": patient % 2,
            "w": random.integers(0, 4, len(y)) * 1.5,
            "n": random.integers(0, 4, len(y)),
            "y": pl.Series(y).scatter([3, 50], None),
            "s": pl.Series(score).scatter([7, 90], None),
            "other": score + random.normal(size=len(y)),
        }
    ).with_columns(
        call=pl.col("s") >= 0.5, second=pl.col("other") >= 0.5, p=1 / (1 + (-pl.col("s")).exp())
    )


ROWS = _patients()
DESIGNS = {
    "clusters": {"cluster": "patient"},
    "all three": {"cluster": "patient", "strata": "site", "weight": "w"},
    "strata": {"strata": "site"},
    "weighted strata": {"strata": "site", "weight": "w"},
    "strata of frequencies": {"strata": "site", "weight": "n", "frequency": True},
}
designs = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)


def table_of(counts, rows=ROWS):
    """The cells and the evidence that the expressions give, for each group."""
    return rows.group_by("g").agg(counts.cells()).sort("g")


def by_numpy(rows, truth, call, *, cluster=None, strata=None, weight=None, frequency=False):
    """Each group's cells and their covariances, from a matrix of the totals of every cluster."""
    rows = rows.with_columns(truth=truth, call=call, weight=weight or 1, stratum=strata or 0)
    if frequency:
        rows = rows[np.repeat(range(rows.height), rows["weight"])].with_columns(weight=1)
    rows = rows.with_columns(cluster=cluster or pl.int_range(pl.len()))
    tables = []
    for g in (0, 1):
        members = {
            cell: (pl.col("truth") == t) & (pl.col("call") == c) & (pl.col("g") == g)
            for cell, (c, t) in zip(CELLS, itertools.product([True, False], repeat=2), strict=True)
        }
        totals = rows.group_by("stratum", "cluster").agg(
            pl.col("weight").filter(is_member).sum().alias(cell)
            for cell, is_member in members.items()
        )
        contributing = totals.filter(pl.sum_horizontal(CELLS) > 0)
        covariance = 0.0
        for stratum in (totals if strata else contributing).partition_by("stratum"):
            matrix = stratum[CELLS].to_numpy()
            covariance += len(matrix) * np.cov(matrix.T) if len(matrix) > 1 else matrix.T @ matrix
        table = {"g": g, **totals[CELLS].sum().row(0, named=True)}
        table["cluster_count"] = contributing.height
        for i, j in itertools.combinations_with_replacement(range(4), 2):
            table[f"{CELLS[i]}_{CELLS[j]}_covariance"] = covariance[i, j]
        tables.append(table)
    return pl.DataFrame(tables)


def assert_has(found, expected):
    assert_frame_equal(found.select(expected.columns), expected, check_dtypes=False, abs_tol=1e-8)


def test_the_covariance_is_that_of_the_patients_totals():
    found = pp.evaluate(ROWS, "y", predicted="call", cluster="patient")
    totals = ROWS.drop_nulls().group_by("patient").agg(pp.labels("y", "call").cells())
    expected = totals.height * np.cov(totals["tp"], totals["tn"])
    assert found["tp_tp_covariance", "tp_tn_covariance"].row(0) == pytest.approx(expected[0])


@designs
def test_evaluate_has_the_evidence_of_every_cluster(design):
    expected = by_numpy(ROWS, "y", "call", **design)
    for rows in (ROWS, ROWS.lazy()):
        assert_has(pp.evaluate(rows, "y", predicted="call", by="g", **design), expected)
    assert_has(pp.evaluate(ROWS, "y", score="s", threshold=0.5, by="g", **design), expected)


def test_a_subgroup_of_a_stratified_sample_has_the_error_of_r_survey(command):
    """At each site, 12 patients with 10 lesions each, half of them women. Synthetic."""
    found_at = {"north": [9, 10] * 3, "south": [3, 4] * 3}
    rows = pl.DataFrame(
        {"site": site, "patient": f"{site} {sex} {number}", "sex": sex, "y": 1, "call": n < found}
        for site, patients in found_at.items()
        for sex in "FM"
        for number, found in enumerate(patients)
        for n in range(10)
    )
    rows.filter(sex="F").write_csv("women.csv")
    rows.filter(sex="M").with_columns(y=None).write_csv("unverified.csv")
    rows.write_csv("all.csv")
    options = ["--truth", "y", "--predicted", "call", "--cluster", "patient", "--strata", "site"]
    for inputs in (["all.csv", "--by", "sex"], ["women.csv", "unverified.csv"]):
        table = command("evaluate", *inputs, *options).frame.row(0, named=True)
        error = covariance(table, ("tp", "fn"), ("tp", "fn")) ** 0.5
        assert error == pytest.approx(0.066, abs=5e-4)  # the women's clusters alone give 0.016


@pytest.mark.parametrize("name", ["all three", "weighted strata"])
def test_a_subgroup_is_the_whole_sample_with_no_other_truth(name):
    options = {"score": ["p", ((pl.col("p") + pl.col("second")) / 2).alias("q")], "threshold": 0.5}
    options |= {"metrics": ["ppv", "brier"], "confidence": 0.9, **DESIGNS[name]}
    found = pp.evaluate(ROWS, "y", by="g", **options).filter(g=1).drop("g")
    blanked = ROWS.with_columns(y=pl.when(g=1).then("y"))
    assert_frame_equal(found, pp.evaluate(blanked, "y", **options))
    alone = pp.evaluate(ROWS.filter(g=1), "y", **options)
    assert found["roc_auc_lower"][1] != pytest.approx(alone["roc_auc_lower"][1])


@pytest.mark.parametrize("design", [{"cluster": "patient"}, {}])
def test_frequencies_in_strata_are_repeated_rows(design):
    rows = ROWS.with_columns(n=pl.col("n") * (pl.col("patient") % 7 > 0))
    repeated = rows[np.repeat(range(rows.height), rows["n"])]
    options = {"score": "s", "by": "g", "strata": "site", "confidence": 0.95, **design}
    found = pp.evaluate(rows, "y", weight="n", frequency=True, **options)
    assert_has(found, pp.evaluate(repeated, "y", **options).drop("^average_precision_.*$"))


@pytest.mark.parametrize("missing", [None, "NA", " "])
def test_a_missing_id_is_no_cluster_of_its_stratum(missing):
    rows = ROWS.with_columns(pl.col("patient").cast(pl.String))
    extra = rows.tail(1).with_columns(y=None, patient=pl.lit(missing, pl.String))
    design = {"cluster": "patient", "strata": "site"}
    assert_frame_equal(
        pp.sweep(rows.vstack(extra), "y", "s", **design), pp.sweep(rows, "y", "s", **design)
    )


def test_evaluate_has_the_limits_and_differences_of_the_expressions():
    design = {"cluster": "patient", "weight": "w"}
    options = {"metrics": "ppv", "prevalence": 0.1, "confidence": 0.9, **design}
    found = pp.evaluate(ROWS, "y", predicted=["call", "second"], **options)
    first, second = (pp.labels("y", model, **design) for model in ("call", "second"))
    limits, difference = ROWS.select(
        second.at(0.1).interval("ppv", confidence=0.9),
        pp.compare(second, first).at(0.1).difference("ppv", confidence=0.9),
    ).row(0)
    row = found.row(1, named=True)
    assert (row["ppv_lower"], row["ppv_upper"]) == pytest.approx((limits["lower"], limits["upper"]))
    assert row["ppv_difference_lower"] == pytest.approx(difference["lower"])


@pytest.mark.parametrize("rule", [{}, {"at_least": {"ppv": 0.3}}])
def test_a_chosen_threshold_keeps_its_clusters(rule):
    options = {"cluster": "patient", "metrics": "recall", "confidence": 0.95, **rule}
    found = pp.evaluate(ROWS, "y", score="s", by="g", **options)
    rows = ROWS.join(found["g", "threshold"], on="g")
    ranking = pp.ranking("y", "s", cluster="patient")
    assert_has(found, table_of(ranking.cut("threshold"), rows))
    auc = ROWS.filter(g=0).select(ranking.roc_auc_interval()).item()
    assert found["roc_auc_lower"][0] == pytest.approx(auc["lower"])


@pytest.mark.parametrize("rule", [{}, {"at_least": {"ppv": 0.3}}])
def test_a_chosen_threshold_keeps_its_strata(rule):
    design = {"cluster": "patient", "strata": "site"}
    found = pp.evaluate(ROWS, "y", score="s", by="g", confidence=0.95, **design, **rule)
    rows = ROWS.join(found["g", "threshold"], on="g")
    assert_has(found, by_numpy(rows, "y", pl.col("s") >= pl.col("threshold"), **design))


@designs
def test_a_sweep_has_the_evidence_of_each_cut(design):
    cuts = [-9, -0.3, 0.5, 0.51, 0.52, 2.0, 9]
    expected = pl.concat(
        by_numpy(ROWS, "y", pl.col("s") >= cut, **design).with_columns(threshold=float(cut))
        for cut in cuts
    )
    expected = expected.sort("g", "threshold", descending=[False, True])
    assert_has(pp.sweep(ROWS, "y", "s", by="g", thresholds=cuts, **design), expected)
    full = pp.sweep(ROWS, "y", "s", by="g", **design)
    shared = full.join(expected, on=["g", "threshold"], how="semi", maintain_order="left")
    assert shared.height >= 3
    assert_has(
        shared, expected.join(full, on=["g", "threshold"], how="semi", maintain_order="left")
    )


def test_calling_nothing_positive_keeps_the_clusters():
    curve = pp.sweep(ROWS.with_columns(-pl.col("s")), "y", "s", by="g", cluster="patient")
    best = pp.best_threshold(curve, minimize="expected_cost(100, 1)", by="g")
    assert best["threshold"].to_list() == [np.inf, np.inf]
    assert_has(best, table_of(pp.ranking("y", "s", cluster="patient").cut(99)))


@designs
def test_a_bins_limits_are_those_of_its_ppv(design):
    found = pp.calibration(ROWS, "y", "p", bins=2, by="g", prevalence=0.2, **design)
    options = {"metrics": "ppv", "prevalence": 0.2, "confidence": 0.95, **design}
    expected = pp.evaluate(ROWS, "y", predicted=pl.col("p") > 0.5, by="g", **options)
    expected = expected.select("ppv", "ppv_lower", "ppv_upper")
    upper_bins = found.filter(bin_end=1).select("^observed.*$")
    assert upper_bins.to_numpy() == pytest.approx(expected.to_numpy())


CLASSES = ROWS.with_columns(a=pl.col("s").round().clip(0, 2), b=pl.col("other").round().clip(0, 3))


@designs
def test_each_class_has_the_evidence_of_its_own_labels(design):
    found = pp.one_vs_rest(CLASSES, "a", "b", by="g", **design)
    expected = by_numpy(CLASSES, pl.col("a") == 1, pl.col("b") == 1, **design)
    assert_has(found.filter(pl.col("class") == 1), expected)


@pytest.mark.parametrize("design", [{}, {"cluster": "patient"}])
def test_priors_do_not_touch_a_recall_or_its_limits(design):
    def recalls(**options):
        tables = pp.one_vs_rest(CLASSES, "a", "b", **design, **options).head(3)
        return pp.score(tables, "recall", confidence=0.95).select("^recall.*$")

    assert_frame_equal(recalls(priors={0: 0.989, 1: 0.01, 2: 0.001}), recalls())


def test_a_rare_class_that_is_always_found():
    truth = ["o"] * 100 + ["s"] * 100 + ["h"] * 100
    guess = ["o"] * 97 + ["s"] * 103 + ["h"] * 90 + ["o"] * 10
    rows = pl.DataFrame({"y": truth, "z": guess})
    tables = pp.one_vs_rest(rows, "y", "z", priors={"o": 0.989, "s": 0.01, "h": 0.001})
    lower = pp.score(tables, "recall", confidence=0.95)["recall_lower"][2]
    assert lower == pytest.approx(100 / (100 + 1.959964**2))  # Wilson's, for 100 of 100


CALLS = {
    "evaluate": lambda rows, **design: pp.evaluate(rows, "y", predicted="call", **design),
    "sweep": lambda rows, **design: pp.sweep(rows, "y", "s", **design),
    "calibration": lambda rows, **design: pp.calibration(rows, "y", "p", **design),
    "one_vs_rest": lambda rows, **design: pp.one_vs_rest(rows, "y", "call", **design),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_missing_and_split_clusters(call):
    without_id = ROWS.vstack(ROWS.head(1).with_columns(patient=None))
    with pytest.raises(pp.PrevalenceError, match=r"'patient'.* is missing in a row"):
        call(without_id, cluster="patient")
    assert_frame_equal(
        call(without_id, cluster="patient", strict=False), call(ROWS, cluster="patient")
    )
    with pytest.raises(pp.PrevalenceError, match=r"the cluster \w+ has rows in more than one"):
        call(ROWS, cluster="patient", strata="n")


@pytest.mark.parametrize("name", ["sweep", "calibration", "one_vs_rest"])
def test_a_later_filter_on_the_group_does_not_hide_the_rest_of_a_stratum(name):
    options = {"by": "g", "cluster": "patient", "strata": "site"}
    filtered = CALLS[name](ROWS.lazy(), **options).filter(g=1).collect()
    assert_frame_equal(filtered, CALLS[name](ROWS, **options).filter(g=1))


@pytest.mark.parametrize("design", [{}, {"weight": "n", "frequency": True}, {"weight": "n"}])
def test_rows_in_memory_give_what_a_scan_of_them_does(design):
    options = {"predicted": "call", "cluster": "patient", **design}
    assert_frame_equal(pp.evaluate(ROWS, "y", **options), pp.evaluate(ROWS.lazy(), "y", **options))


def test_an_id_may_have_several_columns():
    rows = ROWS.with_columns(ward=pl.col("patient") // 4, bed=pl.col("patient") % 4)
    expected = pp.evaluate(rows, "y", predicted="call", cluster="patient")
    assert_frame_equal(pp.evaluate(rows, "y", predicted="call", cluster=["ward", "bed"]), expected)
    renamed = rows.rename({"ward": "schema"})  # the name of an argument of `pl.struct`
    found = pp.evaluate(renamed, "y", predicted="call", cluster=["schema", "bed"])
    assert_frame_equal(found, expected)
    with pytest.raises(pp.PrevalenceError, match=r"'ward, bed'.* is missing in a row"):
        pp.evaluate(rows.with_columns(bed=None), "y", predicted="call", cluster=["ward", "bed"])
    with pytest.raises(pp.PrevalenceError, match=r"give pl.struct\(\['ward', 'bed'\]\)"):
        pp.labels("y", "call", cluster=["ward", "bed"])


def test_one_cluster_gives_null_limits():
    rows = ROWS.with_columns(patient=1)
    found = pp.evaluate(rows, "y", predicted="call", cluster="patient", confidence=0.95)
    assert found["sensitivity"].item() > 0
    assert found["sensitivity_lower"].item() is None
