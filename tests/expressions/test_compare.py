"""`pp.compare`: differences and ratios of two tests or two rankings, paired or separate."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import confint_proportions_2indep

import polars_prevalence as pp
from tests.synthetic import ROWS

pytestmark = pytest.mark.usefixtures("backend")
TWO = ROWS.with_columns(s2=pl.col("s") + pl.col("w") - 1).with_columns(other=pl.col("s2") >= 0.5)
PAIRED = pp.compare(*(pp.labels("y", name, weight="n", frequency=True) for name in "xz"))


def pairs(cells):
    """From the eight cells: cases and then controls, by both, first only, second only, neither."""
    return pl.DataFrame(
        {
            "y": [1] * 4 + [0] * 4,
            "x": [1, 1, 0, 0] * 2,
            "z": [1, 0] * 4,
            "n": list(map(float, cells)),
        }
    )


def test_contingencytables_and_dtcompair(reference):
    tables = reference("expected/paired_tests")
    rows = pl.concat(pairs(row[1:9]).with_columns(case=pl.lit(row[0])) for row in tables.rows())
    asked = [
        *map(PAIRED.difference, ("sensitivity", "specificity")),
        *map(PAIRED.ratio, ("lr_positive", "lr_negative")),
    ]
    found = rows.group_by("case", maintain_order=True).agg(asked)
    for ours, theirs in zip(found.iter_rows(named=True), tables.iter_rows(named=True), strict=True):
        for rate in ("sensitivity", "specificity"):
            expected = [
                theirs[f"{rate}_{name}"]
                for name in ("difference", "newcombe_lower", "newcombe_upper", "p_exact")
            ]
            assert list(ours[f"{rate}_difference"].values()) == pytest.approx(
                expected, rel=1e-8, abs=1e-14
            )
        for ratio in ("lr_positive", "lr_negative"):
            estimate, lower, upper, _ = ours[f"{ratio}_ratio"].values()
            if not theirs[f"{ratio}_corrected"]:
                expected = [  # DTComPair gives no answer for some tables
                    theirs[f"{ratio}_dtcompair_{name}"] or theirs[f"{ratio}_{name}"]
                    for name in ("ratio", "lower", "upper")
                ]
                assert [estimate, lower, upper] == pytest.approx(expected, rel=1e-9)
            elif estimate is not None:
                safe = (
                    min(estimate, theirs[f"{ratio}_safe_lower"]),
                    max(estimate, theirs[f"{ratio}_safe_upper"]),
                )
                assert (lower, upper) == pytest.approx(safe, rel=1e-9)


def test_proc(reference):
    for row in reference("expected/proc_paired").iter_rows(named=True):
        both = pp.compare(*(pp.ranking("malignant", row[name]) for name in ("first", "second")))
        found = reference("data/wdbc").select(both.difference("roc_auc", method="delong")).item()
        assert list(found.values()) == pytest.approx(
            [row[name] for name in ("difference", "lower", "upper", "p_value")], rel=1e-8, abs=0
        )


def test_mcnemar_is_statsmodels(backend):
    discordant = [(0, 0), (0, 1), (0, 9), (4, 5), (7, 7), (78, 22), (3, 400), (501_000, 499_000)]
    rows = pl.concat(
        pairs([5, b, c, 5, 1, 1, 1, 1]).with_columns(case=n) for n, (b, c) in enumerate(discordant)
    )
    expr = PAIRED.difference("fnr").struct.field("p_value")
    theirs = [mcnemar([[5, b], [c, 5]], exact=True).pvalue for b, c in discordant]
    plan = rows.lazy().group_by("case").agg(expr).sort("case")
    for engine in ("in-memory", "streaming"):
        assert plan.collect(engine=engine)["p_value"].to_list() == pytest.approx(
            theirs, rel=1e-7, abs=0
        )
    assert rows.select(expr.over("case"))[-1, 0] == pytest.approx(theirs[-1])
    assert backend == "fused" or "python" not in plan.explain().lower()


def test_separate_studies_are_statsmodels():
    both = pp.compare(pp.counts(tp=45, fn=5, fp=12, tn=188), pp.counts(tp=30, fn=10, fp=3, tn=97))
    found = pl.select(both.difference("sensitivity")).item()
    assert (found["lower"], found["upper"]) == pytest.approx(
        confint_proportions_2indep(45, 50, 30, 40, method="newcomb")
    )
    assert found["p_value"] is None
    clean = pp.compare(pp.counts(tp=45, fn=5, fp=0, tn=200), pp.counts(tp=30, fn=10, fp=3, tn=97))
    assert 0 < pl.select(clean.ratio("lr_positive")).item()["lower"] < 2


@pytest.mark.parametrize("weight", [None, "w"])
def test_paired_aucs_by_brute_force(weight):
    rows = TWO.with_columns(w=(pl.col("w") / 0.7).round().cast(int))
    plain = rows[np.repeat(range(rows.height), rows["w"])] if weight else rows
    wins = [
        np.sign(
            plain.filter("y")[name].to_numpy()[:, None]
            - plain.filter(~pl.col("y"))[name].to_numpy()
        )
        / 2
        for name in ("s", "s2")
    ]
    gap = wins[0] - wins[1]
    error = sum(gap.mean(axis).var(ddof=1) / gap.shape[1 - axis] for axis in (0, 1)) ** 0.5
    expr = pp.compare(
        *(pp.ranking("y", s, weight=weight, frequency=bool(weight)) for s in ("s", "s2"))
    ).difference("roc_auc")
    expected = pytest.approx(
        [
            gap.mean(),
            *stats.t.interval(0.95, min(gap.shape) - 1, gap.mean(), error),
            2 * stats.t.sf(abs(gap.mean()) / error, min(gap.shape) - 1),
        ]
    )
    assert list(rows.select(expr).item().values()) == expected
    assert (
        list(rows.lazy().group_by(all=pl.col("g") * 0).agg(expr).collect()[0, 1].values())
        == expected
    )
    assert set(rows.clear().select(expr).item().values()) == {None}


def test_a_row_missing_for_either_is_left_out_of_both():
    gaps = TWO.with_columns(pl.when(pl.col("g") > 0).then(pl.col("other", "s2")))
    for both, name in (
        (pp.compare(pp.labels("y", "guess"), pp.labels("y", "other")), "mcc"),
        (pp.compare(pp.ranking("y", "s").cut(1).at(0.1), pp.labels("y", "other").at(0.1)), "ppv"),
        (pp.compare(pp.ranking("y", "s"), pp.ranking("y", "s2")), "roc_auc"),
    ):
        assert_frame_equal(
            gaps.select(both.difference(name)), gaps.drop_nulls().select(both.difference(name))
        )


def test_swapping_the_two_mirrors_the_answer_and_pairing_narrows_it():
    x, z, apart = (
        pp.labels("y", "guess"),
        pp.labels("y", "other"),
        pp.labels(pl.col("y") & True, "other"),
    )
    one, other, separate = (
        TWO.select(pp.compare(*pair).at(0.02).difference("ppv")).item()
        for pair in ((x, z), (z, x), (x, apart))
    )
    assert (one["lower"], one["upper"]) == pytest.approx((-other["upper"], -other["lower"]))
    assert separate["lower"] < one["lower"] < one["upper"] < separate["upper"]
    same = TWO.select(
        pp.compare(pp.ranking("y", "s"), pp.ranking("y", pl.col("s") * 2)).difference("roc_auc")
    ).item()
    assert same["lower"] < same["estimate"] == 0 < same["upper"]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: pp.compare(pp.labels("y", "a"), pp.labels("y", "b", weight="w")),
            "different weights",
        ),
        (
            lambda: pp.compare(pp.ranking("y", "a"), pp.ranking("y", "b")).difference("ppv"),
            r"\.cut\(\)",
        ),
        (lambda: pp.compare(pp.rates(), pp.rates()).difference("ppv"), "depends on the prevalence"),
        (lambda: PAIRED.ratio(pl.col("metric")), "must be a name"),
        (lambda: pp.compare(pp.counts(), pp.ranking("y", "s")), "two tests .* or two rankings"),
        (lambda: PAIRED.ratio("dor"), "lr_positive or lr_negative"),
        (lambda: PAIRED.difference("regime"), "not a number"),
    ],
)
def test_mistakes(build, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        build()


@pytest.mark.parametrize("metric", ["ppv", "npv", "youden", "accuracy"])
def test_literals_are_compared_as_columns_are(metric):
    first, second = (
        {"tp": 90, "fn": 10, "fp": 10, "tn": 90},
        {"tp": 70, "fn": 9, "fp": 25, "tn": 80},
    )
    frame = pl.DataFrame(first | {f"{cell}2": n for cell, n in second.items()})
    literal = pp.compare(pp.counts(**first), pp.counts(**second))
    named = pp.compare(pp.counts(), pp.counts(**{cell: f"{cell}2" for cell in second}))
    got, expected = (frame.select(c.at(0.1).difference(metric)).item() for c in (literal, named))
    assert got == pytest.approx(expected)


def test_a_class_on_which_two_tests_agree_still_widens_their_ratio():
    rows = pl.DataFrame(
        [(1, 1, 1, 40), (1, 1, 0, 1), (1, 0, 0, 9), (0, 1, 1, 2), (0, 0, 0, 98)],
        schema=["y", "a", "b", "n"],
        orient="row",
    )
    both = pp.compare(*(pp.labels("y", name, weight="n", frequency=True) for name in "ab"))
    found = rows.select(both.ratio("lr_positive")).item()
    assert found["lower"] < 0.6 < 1.8 < found["upper"]


def test_it_prints_its_inputs():
    both = pp.compare(pp.rates(0.9, 0.8), pp.ranking("y", "s").cut(0.5)).at(0.01)
    assert repr(both) == (
        "<Comparison: compare(rates(sensitivity=0.9, specificity=0.8), "
        "ranking(truth='y', score='s').cut(threshold=0.5)).at(prevalence=0.01)>"
    )


def test_rankings_at_a_prevalence_stay_paired():
    own = [pp.ranking("y", name) for name in ("s", "s2")]
    rare = [ranking.at(0.02) for ranking in own]
    assert_frame_equal(
        TWO.select(pp.compare(*rare).difference("roc_auc")),
        TWO.select(pp.compare(*own).difference("roc_auc")),
    )
    assert_frame_equal(
        TWO.select(pp.compare(*(r.cut(0.5) for r in rare)).difference("ppv")),
        TWO.select(pp.compare(*(r.cut(0.5) for r in own)).at(0.02).difference("ppv")),
    )
