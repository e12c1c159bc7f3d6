"""Limits never claim more than the evidence: over every metric, method and kind of evidence."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._limits.methods import methods_for
from polars_prevalence._metrics.registry import METRICS
from tests.oracles import NUMERIC, request

pytestmark = pytest.mark.usefixtures("backend")
SIZES = [(5, 12), (30, 80), (200, 3000)]
TABLES = pl.DataFrame(
    [
        (cases - fn, fp, fn, controls - fp)
        for cases, controls in SIZES
        for fn in {0, 1, 2, 3, cases // 2, cases - 1, cases}
        for fp in {0, 1, 2, 5, controls // 2, controls - 1, controls}
    ],
    schema=["tp", "fp", "fn", "tn"],
    orient="row",
)
TP, FP, FN, TN = map(pl.col, TABLES.columns)


def prepared(tables):
    """With each kind of evidence that the counts give."""
    weights = {"tp": 2.0, "fn": 2.0, "fp": 50.0, "tn": 50.0}
    printed = {
        f"{rate}_{end}": pp.counts().interval(rate).struct.field(end)
        for rate in ("sensitivity", "specificity")
        for end in ("lower", "upper")
    }
    return tables.with_columns(
        pp.counts().sensitivity(),
        pp.counts().specificity(),
        *((pl.col(cell) * w).alias(f"w_{cell}") for cell, w in weights.items()),
        *((pl.col(cell) * w * w).alias(f"{cell}_variance") for cell, w in weights.items()),
        **printed,
        **pooled_columns("_one", studies=1),
        **pooled_columns("_six", studies=6),
    )


def pooled_columns(suffix, studies):
    """The row of `pool` for studies that add up to a table, and do not differ from each other.

    A rate of 0 or 1 has no standard error, so those rows are separated.
    """

    def logit_error(hits, misses):
        return pl.when(hits > 0, misses > 0, studies > 1).then((1 / hits + 1 / misses).sqrt())

    columns = {
        "sensitivity": TP / (TP + FN),
        "specificity": TN / (TN + FP),
        "logit_sensitivity_se": logit_error(TP, FN),
        "logit_specificity_se": logit_error(TN, FP),
        "logit_covariance": -0.3 * logit_error(TP, FN) * logit_error(TN, FP),
        "studies": pl.lit(studies),
        "cases": TP + FN,
        "controls": TN + FP,
    }
    return {name + suffix: column for name, column in columns.items()}


def kinds():
    study, other = pp.counts(), pp.counts(tp=19, fn=1, fp=0, tn=25)
    weighted = pp.counts(**{cell: f"w_{cell}" for cell in TABLES.columns}, weighted=True)
    published = pp.rates(
        sensitivity_limits=("sensitivity_lower", "sensitivity_upper"),
        specificity_limits=("specificity_lower", "specificity_upper"),
    )
    return {
        "own": study,
        "given": study.at(0.05),
        "uncertain": study.at(0.05, limits=(0.01, 0.08)),
        "survey": study.at_survey(positives=300, tested=1000),
        "weighted": weighted,
        "weighted, given": weighted.at(0.05),
        "published": published.at(0.05),
        "serial": pp.serial(study, other, dependence=0).at(0.05),
        "parallel": pp.parallel(study, other, dependence=0.3).at(0.05),
        "pooled": pp.pooled(suffix="_six").at(0.05),
        "pooled, one study": pp.pooled(suffix="_one").at(0.05),
        "pooled, serial": pp.serial(pp.pooled(suffix="_six"), other, dependence=0).at(0.05),
    }


KINDS, FRAME = kinds(), prepared(TABLES)
every_kind = pytest.mark.parametrize("kind", KINDS)


def methods(test, name):
    return methods_for(METRICS[name], test._state) if hasattr(type(test), name) else []


def limits(frame, test, name, method):
    if "weighted" not in repr(test):  # the variances are those of the weighted cells
        frame = frame.drop("^.._variance$")
    return frame.select(test.interval(request(name), method=method)).to_series().struct.unnest()


# Steps and clipped values are constant around some tables, and the prevalence is given.
LOCALLY_CONSTANT = {"repeats_for_ppv", "specificity_for_ppv"}


@every_kind
def test_a_finite_study_gives_width(kind):
    test, flat = KINDS[kind], {}
    for name in NUMERIC:
        given = name == "prevalence" and kind not in ("own", "weighted", "uncertain", "survey")
        none = given or name in LOCALLY_CONSTANT or (name, kind) == ("chi_square", "weighted")
        for method in () if none else methods(test, name):
            found = limits(FRAME, test, name, method)
            assert found["lower"].is_not_null().any()
            assert found.select(pl.col("estimate").is_between("lower", "upper").all()).item()
            if rows := TABLES.filter(~(found["upper"] > found["lower"] * (1 + 1e-9))).rows():
                flat[name, method] = rows[:4]
    assert not flat, "\n".join(map(str, flat.items()))


COMPLEMENTS = [
    ("sensitivity", "fnr"),
    ("specificity", "fpr"),
    ("ppv", "fdr"),
    ("npv", "false_omission_rate"),
]


@every_kind
def test_complementary_metrics_have_complementary_limits(kind):
    test = KINDS[kind]
    for name, other in COMPLEMENTS:
        assert methods(test, name) == methods(test, other)
        for method in methods(test, name):
            mirrored = limits(FRAME, test, other, method).select(
                estimate=1 - pl.col("estimate"),
                lower=1 - pl.col("upper"),
                upper=1 - pl.col("lower"),
            )
            assert_frame_equal(limits(FRAME, test, name, method), mirrored, abs_tol=1e-9)


def test_swapping_the_classes_mirrors_the_limits():
    swapped = pp.counts(tp="tn", fn="fp", fp="fn", tn="tp")
    for one, other in (
        (pp.counts().at(0.05), swapped.at(0.95)),
        (pp.counts().at(0.05, limits=(0.01, 0.08)), swapped.at(0.95, limits=(0.92, 0.99))),
        (
            pp.serial(pp.counts(), pp.counts(), dependence=0).at(0.05),
            pp.parallel(swapped, swapped, dependence=0).at(0.95),
        ),
    ):
        for method in methods(one, "ppv"):
            found = limits(TABLES, one, "ppv", method), limits(TABLES, other, "npv", method)
            assert_frame_equal(*found, abs_tol=1e-9)


INFORMATIVE = TABLES.filter(TP * TN > FP * FN)
BETTER = {
    "one more true positive": (FN > 0, {"tp": TP + 1, "fn": FN - 1}),
    "one fewer false positive": (FP > 0, {"fp": FP - 1, "tn": TN + 1}),
}
RISING = {"ppv": 1, "npv": 1, "lr_positive": 1, "lr_negative": -1}


def neighbours(test, names):
    for step, (possible, change) in BETTER.items():
        before = INFORMATIVE.filter(possible)
        frames = prepared(before), prepared(before.with_columns(**change))
        for name in names:
            for method in methods(test, name):
                yield (step, name, method), before, *(limits(f, test, name, method) for f in frames)


# A survey's prevalence moves with the rates, so there a better test can rightly have a lower PPV.
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "survey"])
def test_better_counts_never_give_a_worse_limit(kind):
    worse = {}
    for key, tables, old, new in neighbours(KINDS[kind], RISING):
        for end in ("lower", "upper"):
            change = (new[end] / old[end]) ** RISING[key[1]]
            worsened = (change < 0.995) & ((new[end] - old[end]).abs() > 1e-4)
            if kind in ("pooled", "pooled, serial"):  # a logit's error soars as a cell nears 0
                worsened &= tables.select(pl.min_horizontal(TP, FP, FN, TN) > 2).to_series()
            if kind == "published" and key[2] == "mover":  # at a zero it takes the wider `bounds`
                worsened &= tables.select(pl.min_horizontal(FP, FN) > 1).to_series()
            if kind == "weighted" and key[2] == "exact":  # with an effective size of one or two
                worsened &= tables.select((FP > 1) | (TP > 50)).to_series()
            if rows := tables.with_columns(change).filter(worsened).rows():
                worse[*key, end] = rows[:3]
    assert not worse, "\n".join(map(str, worse.items()))


@every_kind
def test_limits_move_little_when_a_count_does(kind):
    jumps = {}
    for key, tables, old, new in neighbours(
        KINDS[kind], ["sensitivity", "fpr", "ppv", "npv", "f1", "youden"]
    ):
        width = (old["upper"] - old["lower"]).zip_with(
            old["upper"] - old["lower"] > new["upper"] - new["lower"], new["upper"] - new["lower"]
        )
        for end in ("lower", "upper"):
            share = (new[end] - old[end]).abs() / width
            # With five cases, a survey cannot rule out that the test is worthless.
            sized = (TP + FN).gt(5 if kind == "survey" else 0)
            if rows := tables.with_columns(share).filter(share > 0.75, sized).rows():
                jumps[*key, end] = rows[:3]
    assert not jumps, "\n".join(map(str, jumps.items()))
