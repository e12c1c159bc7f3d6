"""Audits: every row has a prediction, and only some have a truth. All the rows are synthetic."""

import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import f1_score, matthews_corrcoef, precision_score, recall_score
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp
from tests.oracles import NUMERIC, expression, request

AUDIT = pp.audit("y", "call")
Z = 1.959963984540054


def rows_of(groups, *keys):
    """Make rows from ``{values of the keys: (cases, controls, unchecked rows)}``."""
    rows = [
        (*values, truth)
        for values, counts in groups.items()
        for truth, count in zip((1, 0, None), counts, strict=True)
        for _ in range(count)
    ]
    frame = pl.DataFrame(rows, schema=[*keys, "y"], orient="row", infer_schema_length=None)
    return frame.sample(fraction=1, shuffle=True, seed=0)


def ends(rows, interval):
    found = rows.select(interval).item()
    return found["lower"], found["upper"]


def weighted(rows, *keys):
    """The checked rows, each with the number of rows that it stands for."""
    return rows.with_columns(w=(pl.len() / pl.count("y")).over(keys)).drop_nulls("y")


VERIFIED = rows_of({(1,): (80, 120, 0), (0,): (2, 178, 1620)}, "call")
BY_SITE = rows_of(
    {
        (1, "a"): (30, 10, 40),
        (1, "b"): (12, 48, 0),
        (0, "a"): (9, 41, 150),
        (0, "b"): (2, 98, 900),
    },
    "call",
    "site",
)


@pytest.mark.usefixtures("backend")
def test_partial_verification():
    found = VERIFIED.select(AUDIT.sensitivity(), AUDIT.specificity(), AUDIT.prevalence()).row(0)
    assert found == pytest.approx((0.8, 1780 / 1900, 0.05), rel=1e-12)
    assert ends(VERIFIED, AUDIT.interval("specificity")) == pytest.approx((0.925, 0.947), abs=5e-4)
    assert VERIFIED.select(AUDIT.verdict("specificity", at_least=0.92)).item() == "pass"
    assert VERIFIED.select(AUDIT.at(0.01).ppv()).item() == pytest.approx(
        0.008 / (0.008 + 0.99 * 120 / 1900)
    )


@pytest.mark.parametrize(("method", "theirs"), [(None, "wilson"), ("exact", "beta")])
def test_a_predictive_value_is_a_proportion_of_the_checked_rows(method, theirs):
    for name, hits, size in (("precision", 80, 200), ("fdr", 120, 200), ("npv", 178, 180)):
        expected = proportion_confint(hits, size, method=theirs)
        assert ends(VERIFIED, AUDIT.interval(name, method=method)) == pytest.approx(expected)


@pytest.mark.parametrize("keys", [["call"], ["call", "site"]])
def test_estimates_are_those_of_inverse_probability_weights(keys):
    audit = pp.audit("y", "call", strata="site" if "site" in keys else None)
    checked = weighted(BY_SITE, *keys)
    scores = (recall_score, precision_score, f1_score, matthews_corrcoef)
    theirs = [score(checked["y"], checked["call"], sample_weight=checked["w"]) for score in scores]
    ours = BY_SITE.select(audit.recall(), audit.precision(), audit.f1(), audit.mcc()).row(0)
    assert ours == pytest.approx(theirs, rel=1e-12)


def test_every_metric_has_the_value_of_the_corrected_table_and_an_interval_around_it():
    table = pp.counts(tp=80, fp=120, fn=20, tn=1780)
    for name in sorted(set(NUMERIC) - {"chi_square"}):
        found = VERIFIED.select(AUDIT.interval(request(name))).item()
        assert found["estimate"] == pytest.approx(pl.select(expression(table, name)).item()), name
        assert found["lower"] <= found["estimate"] <= found["upper"], name
        assert found["lower"] < found["upper"] or name == "repeats_for_ppv", name


@pytest.mark.parametrize("name", ["sensitivity", "youden", "lr_positive", "dor", "npv", "mcc"])
def test_with_every_row_checked_it_is_nearly_labels(name):
    rows = rows_of({(1,): (900, 500, 0), (0,): (300, 4000, 0)}, "call")
    study = pp.labels("y", "call")
    for ours, theirs in ((AUDIT, study), (AUDIT.at(0.02), study.at(0.02))):
        lower, upper = ends(rows, theirs.interval(name))
        assert ends(rows, ours.interval(name)) == pytest.approx(
            (lower, upper), abs=0.02 * (upper - lower)
        )


def test_a_judge_narrows_the_prevalence_as_prediction_powered_inference_does():
    """Its variance is var(y - λ·call)/n + λ²·var(call)/N, at the λ that makes that least."""
    rows = rows_of({(1,): (193, 27, 14_460), (0,): (17, 63, 5_240)}, "call")
    y, call = rows.drop_nulls("y").select("y", "call").to_numpy().T
    variance = min(
        np.var(y - weight * call) / 300 + weight**2 * rows["call"].var() / 19_700
        for weight in np.linspace(0, 1, 101)
    )
    lower, upper = ends(rows, AUDIT.interval("prevalence"))
    assert upper - lower == pytest.approx(2 * Z * math.sqrt(variance), rel=0.05)
    assert upper - lower == pytest.approx(0.08, abs=0.003)


def test_strata_have_the_variance_of_two_phase_sampling():
    """Σ W² f(1-f)/n within the strata, and Σ W(f - F)²/N between them."""
    groups = {(1, "a"): (3000, 1000, 4000), (1, "b"): (100, 900, 11_000)}
    rows = rows_of(groups, "call", "site")
    strata = [(0.4, 0.75, 4000), (0.6, 0.1, 1000)]
    variance = sum(w**2 * f * (1 - f) / n + w * (f - 0.36) ** 2 / 20_000 for w, f, n in strata)
    lower, upper = ends(rows, pp.audit("y", "call", strata="site").interval("ppv"))
    assert upper - lower == pytest.approx(2 * Z * math.sqrt(variance), rel=0.01)


def test_one_stratum_changes_nothing():
    rows = VERIFIED.with_columns(site=pl.lit("a"))
    assert ends(rows, pp.audit("y", "call", strata="site").interval("f1")) == pytest.approx(
        ends(rows, AUDIT.interval("f1"))
    )


def test_a_thinly_checked_stratum_without_a_case_is_not_taken_as_certain():
    rows = rows_of({(0, "a"): (50, 950, 0), (0, "b"): (0, 20, 8980)}, "call", "site")
    _, upper = ends(rows, pp.audit("y", "call", strata="site").interval("false_omission_rate"))
    assert upper > 0.12  # that stratum is 90% of the rows, and 0 of 20 allows 14%


@pytest.mark.parametrize("strata", [None, "site"])
def test_every_context_agrees(strata, backend):
    interval = pp.audit("y", "call", strata=strata).at(0.1).interval("f1").alias("found")
    parts = [BY_SITE.with_columns(g=0), BY_SITE.head(700).with_columns(g=1)]
    rows = pl.concat(parts)
    expected = pl.concat(part.select(pl.first("g"), interval) for part in parts).unnest("found")
    for found in (
        rows.group_by("g").agg(interval),
        rows.lazy().group_by("g").agg(interval).collect(engine="streaming"),
        rows.select("g", interval.over("g")).unique("g"),
    ):
        assert_frame_equal(found.sort("g").unnest("found"), expected, rel_tol=1e-12)
    assert ends(rows.clear(), interval) == (None, None)


def test_what_rests_on_unchecked_rows_is_null():
    only_alerts = rows_of({(1,): (160, 40, 0), (0,): (0, 0, 5000)}, "call")
    assert ends(only_alerts, AUDIT.interval("ppv")) == pytest.approx((0.739, 0.850), abs=5e-4)
    assert only_alerts.select(AUDIT.recall(), AUDIT.prevalence()).row(0) == (None, None)

    one_site_unchecked = pl.concat([BY_SITE, rows_of({(0, "c"): (0, 0, 1)}, "call", "site")])
    audit = pp.audit("y", "call", strata="site")
    assert set(one_site_unchecked.select(audit.interval("recall")).item().values()) == {None}
    assert ends(one_site_unchecked, audit.interval("ppv")) == ends(BY_SITE, audit.interval("ppv"))


def test_a_test_that_never_alerts_has_a_sensitivity_of_0_with_an_interval():
    rows = rows_of({(0,): (20, 80, 0)}, "call")
    assert rows.select(AUDIT.sensitivity(), AUDIT.prevalence(), AUDIT.ppv()).row(0) == (
        0,
        0.2,
        None,
    )
    study = pp.labels("y", "call")
    for name in ("sensitivity", "fpr"):
        assert ends(rows, AUDIT.interval(name)) == pytest.approx(
            ends(rows, study.interval(name)), rel=0.05
        )


@pytest.mark.parametrize(
    ("indeterminate", "sensitivity", "specificity"),
    [
        ("exclude", Fraction(80, 100), Fraction(880, 900)),
        ("negative", Fraction(80, 130), Fraction(890, 910)),
        ("positive", Fraction(110, 130), Fraction(880, 910)),
        ("wrong", Fraction(80, 130), Fraction(880, 910)),
    ],
)
def test_indeterminate_results_may_all_have_been_checked(indeterminate, sensitivity, specificity):
    groups = {("pos",): (40, 10, 50), ("neg",): (2, 88, 810), ("equivocal",): (30, 10, 0)}
    rows = rows_of(groups, "call").with_columns(
        y=pl.col("y").replace_strict({1: "pos", 0: "neg"}, default="not done")
    )
    audit = pp.audit("y", "call", positive="pos", negative="neg", indeterminate=indeterminate)
    for name, expected in (("sensitivity", sensitivity), ("specificity", specificity)):
        found = rows.select(audit.interval(name)).item()
        assert found["estimate"] == pytest.approx(float(expected), rel=1e-12)
        assert 0 < found["lower"] < expected < found["upper"] < 1


def test_a_missing_stratum_raises_even_in_a_row_that_was_not_checked():
    stray = pl.DataFrame({"call": [0], "site": [None], "y": [None]}, schema=BY_SITE.schema)
    rows = pl.concat([BY_SITE, stray])
    with pytest.raises(pl.exceptions.InvalidOperationError, match="is missing in a row"):
        rows.select(pp.audit("y", "call", strata="site").recall())
    lenient = pp.audit("y", "call", strata="site", strict=False).interval("recall")
    assert ends(rows, lenient) == pytest.approx(ends(BY_SITE, lenient))


@pytest.mark.parametrize("name", ["cells", "evidence", "chi_square"])
def test_it_cannot_pass_for_a_study_of_all_its_rows(name):
    with pytest.raises(pp.PrevalenceError, match="An audit has none"):
        getattr(AUDIT, name)()


def test_exact_limits_are_wider_for_any_metric():
    for interval in (AUDIT.interval, AUDIT.at(0.01).interval):
        for name in ("sensitivity", "lr_negative", "f1"):
            lower, upper = ends(VERIFIED, interval(name))
            exact_lower, exact_upper = ends(VERIFIED, interval(name, method="exact"))
            assert exact_upper - exact_lower > upper - lower


def test_in_series_with_a_perfect_test_it_keeps_its_limits():
    perfect = pp.counts(tp=1e14, fn=0, fp=1e14, tn=0)  # it confirms every positive
    confirmed = pp.serial(AUDIT, perfect, dependence=0)
    for name in ("sensitivity", "specificity"):
        assert ends(VERIFIED, confirmed.interval(name)) == pytest.approx(
            ends(VERIFIED, AUDIT.interval(name))
        )


# Every row that either model flagged was checked, and 1 in 10 of the rest.
TWO_MODELS = rows_of(
    {(1, 1): (70, 30, 0), (1, 0): (18, 22, 0), (0, 1): (2, 38, 0), (0, 0): (1, 199, 1800)},
    "call",
    "old",
)
OLD = pp.audit("y", "old")


def test_a_comparison_allows_for_checks_that_depend_on_both_predictions():
    both = pp.compare(AUDIT, OLD)
    difference = TWO_MODELS.select(both.difference("recall")).item()
    assert difference["estimate"] == pytest.approx((88 - 72) / 100)
    assert 0.05 < difference["lower"] < 0.16 < difference["upper"] < 0.27
    mirrored = ends(TWO_MODELS, pp.compare(OLD, AUDIT).difference("recall"))
    assert mirrored == pytest.approx((-difference["upper"], -difference["lower"]))

    # The missed cases cancel in a ratio of recalls, which so has the variance of paired counts.
    factor = math.exp(Z * math.sqrt((18 + 2) / (88 * 72)))
    assert ends(TWO_MODELS, both.ratio("recall")) == pytest.approx(
        (88 / 72 / factor, 88 / 72 * factor), rel=0.025
    )
    moved = TWO_MODELS.select(both.at(0.5).difference("accuracy")).item()
    assert moved["estimate"] == pytest.approx((0.16 + 16 / 2080) / 2)


@pytest.mark.parametrize("first_strata", [None, "old"])
def test_a_comparison_takes_the_strata_of_both_audits(first_strata):
    """At site b, ten times as many of the unflagged rows were checked."""
    site_b = rows_of({(0, 0): (6, 94, 0)}, "call", "old").with_columns(site=pl.lit("b"))
    rows = pl.concat([TWO_MODELS.with_columns(site=pl.lit("a")), site_b])
    first = pp.audit("y", "call", strata=first_strata)
    second = pp.audit("y", "old", strata=pl.struct("call", "site"))
    difference = pp.compare(first, second).difference("recall").struct.field("estimate")
    assert rows.select(difference).item() == pytest.approx((88 - 72) / 106)


def test_tests_that_never_differed_might_yet():
    same = pp.compare(AUDIT, pp.audit("y", "copy")).difference("accuracy")
    lower, upper = ends(VERIFIED.with_columns(copy="call"), same)
    assert -0.005 < lower < -0.001
    assert upper == pytest.approx(-lower)


def test_comparisons_that_cannot_be_paired_are_refused():
    with pytest.raises(pp.PrevalenceError, match=r"make both with pp\.audit"):
        pp.compare(AUDIT, pp.labels("y", "old"))
    rule = {"positive": "pos", "negative": "neg", "indeterminate": "wrong"}
    with pytest.raises(pp.PrevalenceError, match="cannot be compared"):
        pp.compare(pp.audit("y", "call", **rule), pp.audit("y", "old", **rule))


def test_it_compares_with_a_separate_study():
    study = pp.counts(tp=7e13, fn=3e13, fp=1, tn=1)
    lower, upper = ends(VERIFIED, AUDIT.interval("recall"))
    assert ends(VERIFIED, pp.compare(AUDIT, study).difference("recall")) == pytest.approx(
        (lower - 0.7, upper - 0.7), abs=1e-6
    )
