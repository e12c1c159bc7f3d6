"""The AUC, the average precision, the losses and paired comparisons of clustered rows."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import special, stats

import polars_prevalence as pp
from tests.evidence.test_clusters import DESIGNS, ends, jackknife_error, synthetic_patients


def with_two_models(frame):
    noise = np.random.default_rng(2).normal(size=frame.height)
    first = frame["s"].to_numpy().round(1)
    second = (first + noise + 0.3 * frame["site"].to_numpy()).round(1)
    return frame.with_columns(p=special.expit(first - 1), q=special.expit(second - 1))


FEW = with_two_models(synthetic_patients())
MANY = with_two_models(synthetic_patients(150))


def deviations_by_cluster(frame, signs):
    """A sum of AUCs from all the pairs, and each class's placements summed in 30 clusters."""
    y = frame["y"].to_numpy()
    ids = frame["id"].to_numpy()
    psi = 0
    for name, sign in signs.items():
        score = frame[name].to_numpy()
        psi = psi + sign * (np.sign(score[y, None] - score[~y]) + 1) / 2
    area = psi.mean()
    classes = ((y, psi.mean(axis=1)), (~y, psi.mean(axis=0)))
    deviations = [np.bincount(ids[rows], place - area, 30) / rows.sum() for rows, place in classes]
    return area, deviations, [np.bincount(ids[rows], minlength=30) for rows, _ in classes]


def obuchowski(frame, signs):
    """The estimate, standard error and degrees of freedom of a sum of AUCs, from all the pairs."""
    area, deviations, sizes_by_class = deviations_by_cluster(frame, signs)
    variance = 0
    effective = []
    for of_class, sizes in zip(deviations, sizes_by_class, strict=True):
        clusters = np.count_nonzero(sizes)
        variance += clusters / (clusters - 1) * (of_class**2).sum()
        effective.append(sizes.sum() ** 2 / (sizes**2).sum())
    variance += 2 * 30 / 29 * (deviations[0] * deviations[1]).sum()
    return area, variance**0.5, min(effective) - 1


def test_the_auc_has_obuchowskis_variance():
    area, error, degrees = obuchowski(FEW, {"p": 1})
    found = ends(pp.ranking("y", "p", cluster="id").roc_auc_interval(), FEW)
    logits = stats.t.interval(0.95, degrees, special.logit(area), error / (area * (1 - area)))
    lower, _ = special.expit(logits)
    _, upper = stats.t.interval(0.95, degrees, area, error)
    symmetric = ends(pp.ranking("y", "p", cluster="id").roc_auc_interval(method="delong"), FEW)
    assert symmetric == pytest.approx(stats.t.interval(0.95, degrees, area, error))
    assert found == pytest.approx((lower, upper))
    mirrored = pp.ranking("y", "p", cluster="id", lower_is_positive=True)
    assert ends(mirrored.roc_auc_interval(), FEW) == pytest.approx((1 - upper, 1 - lower))


def test_a_paired_difference_of_aucs_has_it_too():
    difference, error, degrees = obuchowski(FEW, {"p": 1, "q": -1})
    both = pp.compare(*(pp.ranking("y", name, cluster="id") for name in "pq"))
    found = FEW.select(both.difference("roc_auc")).item()
    limits = stats.t.interval(0.95, degrees, difference, error)
    p_value = 2 * stats.t.sf(abs(difference) / error, degrees)
    assert list(found.values()) == pytest.approx([difference, *limits, p_value])


def stratified_variance(totals):
    """The variance of the sum of 30 clusters' totals, when `id % 3` is the stratum."""
    return sum(10 * totals[site::3].var(ddof=1) for site in range(3))


def test_the_differences_in_a_subgroup_count_the_clusters_outside_it():
    # Every cluster has three rows of each class, and the second model is good at one site only.
    random = np.random.default_rng(6)
    ids = np.repeat(range(30), 6)
    y = np.arange(180) % 2 == 0
    first = y + random.normal(size=180)
    second = 4 * (y - 0.5) * (ids % 3 == 0) + random.normal(size=180)
    rows = pl.DataFrame({"id": ids, "site": ids % 3, "g": ids % 2, "y": y}).with_columns(
        p=special.expit(first), q=special.expit(second)
    )
    design = {"by": "g", "cluster": "id", "strata": "site"}
    found = pp.evaluate(rows, "y", score=["p", "q"], threshold=0.5, **design).row(1, named=True)
    inside = rows.filter(g=0)

    difference, deviations, _ = deviations_by_cluster(inside, {"q": 1, "p": -1})
    error = stratified_variance(sum(deviations)) ** 0.5
    limits = (found["roc_auc_difference_lower"], found["roc_auc_difference_upper"])
    assert limits == pytest.approx(stats.t.interval(0.95, 15 - 3, difference, error))

    cases = inside.filter("y")
    gained = (cases["q"] >= 0.5).cast(int) - (cases["p"] >= 0.5).cast(int)
    totals = np.bincount(cases["id"], gained, 30)
    chi_square = totals.sum() ** 2 / (stratified_variance(totals) + totals.sum() ** 2 / 29)
    assert found["sensitivity_difference_p_value"] == pytest.approx(stats.chi2.sf(chi_square, 1))


@pytest.mark.parametrize("metric", ["average_precision", "brier"])
def test_repeating_every_row_adds_no_evidence(metric):
    rows = MANY.with_row_index("row")
    plain = ends(pp.ranking("y", "p").interval(metric), rows)
    found = ends(pp.ranking("y", "p", cluster="row").interval(metric), pl.concat([rows] * 9))
    assert found == pytest.approx(plain, abs=0.07 * (plain[1] - plain[0]))


def test_a_loss_has_the_jackknifes_width():
    lower, upper = ends(pp.ranking("y", "p", cluster="id").interval("brier"), MANY)
    error = jackknife_error(MANY, ((pl.col("y") - pl.col("p")) ** 2).mean())
    assert (upper - lower) / 2 / 1.98 == pytest.approx(error, rel=0.15)


@pytest.mark.parametrize("design", DESIGNS[1:])
def test_every_context_agrees(design):
    ranking = pl.col("y").prevalence.ranking("p", **design)
    results = [ranking.roc_auc_interval(), ranking.at(0.1).interval("average_precision")]
    grouped = FEW.lazy().group_by("g").agg(results).sort("g").collect()
    assert grouped.select(
        pl.col("^.*_interval$").struct.field("lower").name.keep()
    ).null_count().row(0) == (0, 0)
    assert_frame_equal(FEW.filter(g=0).select(results), grouped.head(1).drop("g"))
    windows = FEW.select("g", results[0].over("g")).unique("g").sort("g")
    assert_frame_equal(windows, grouped.select("g", "roc_auc_interval"))


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "log_loss"])
def test_one_cluster_gives_null_limits(metric):
    interval = pp.ranking("y", "p", cluster="id").interval(metric)
    assert ends(interval, FEW.with_columns(id=1)) == (None, None)
    assert ends(interval, FEW.clear()) == (None, None)


def test_an_empty_frame_has_no_groups():
    first, second = (pp.ranking("y", name, cluster="id", weight="w") for name in "pq")
    results = [
        first.interval("roc_auc"),
        first.interval("average_precision"),
        first.interval("brier"),
        first.cut(0.5).interval("sensitivity"),
        pp.compare(first, second).difference("roc_auc"),
        pp.compare(first.cut(0.5), second.cut(0.5)).difference("sensitivity"),
    ]
    weighted = pp.compare(*(pp.ranking("y", name, weight="w") for name in "pq"))
    found = FEW.clear().group_by("g").agg(*results, weighted=weighted.difference("roc_auc"))
    assert found.height == 0
    assert found.schema["roc_auc_interval"] == FEW.select(results[0]).dtypes[0]


@pytest.mark.parametrize("cluster", [None, "id"])
def test_an_empty_stratified_frame_has_no_groups(cluster):
    options = {"by": "g", "cluster": cluster, "strata": "site", "confidence": 0.95}
    found = pp.evaluate(FEW.clear(), "y", score=["p", "q"], threshold=0.5, **options)
    assert found.height == 0
    assert found.schema["roc_auc_lower"] == pl.Float64


def test_a_paired_rate_matches_r_survey(reference):
    expected = reference("expected/survey_paired").row(0, named=True)
    rows = reference("data/clustered_parathyroids")
    both = pp.compare(*(pp.labels("truth", name, cluster="patient") for name in ("pet", "spect")))
    found = rows.select(both.difference("specificity")).item()
    assert found["estimate"] == pytest.approx(expected["difference"])
    assert found["p_value"] == pytest.approx(stats.chi2.sf(expected["obuchowski_chi_square"], 1))
    # Newcombe's correction and t make it somewhat wider than the Wald interval.
    assert 1 < (found["upper"] - found["lower"]) / (2 * 1.96 * expected["difference_se"]) < 1.4


@pytest.mark.parametrize(("kind", "metric"), [("difference", "f1"), ("ratio", "sensitivity")])
def test_paired_tests_have_the_jackknifes_width(kind, metric):
    rows = MANY.with_columns(first=pl.col("p") > 0.5, second=pl.col("q") > 0.5)
    first, second = (getattr(pp.labels("y", name), metric)() for name in ("first", "second"))
    error = jackknife_error(rows, first - second if kind == "difference" else first / second)
    both = pp.compare(*(pp.labels("y", name, cluster="id") for name in ("first", "second")))
    lower, upper = ends(getattr(both, kind)(metric), rows)
    assert (upper - lower) / 2 / 1.98 == pytest.approx(error, rel=0.12)


def test_the_same_rows_need_the_same_design():
    with pytest.raises(pp.PrevalenceError, match="clusters or strata"):
        pp.compare(pp.labels("y", "z", cluster="id"), pp.labels("y", "x"))
