"""`sample_size`, against the chance of a pass over every table that a study could give."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_prevalence as pp


def chance_of_a_pass(a, b, cases, controls, bars, prevalence):
    tp, tn = (axis.ravel() for axis in np.mgrid[: cases + 1, : controls + 1])
    test = pp.counts().at(prevalence or 0.5)
    every = pl.DataFrame({"tp": tp, "fn": cases - tp, "tn": tn, "fp": controls - tn})
    passed = every.select(
        pl.all_horizontal(
            test.verdict(m, at_least=bar) == "pass" for m, bar in bars.items()
        ).fill_null(False)
    )
    return (stats.binom.pmf(tp, cases, a) * stats.binom.pmf(tn, controls, b))[
        passed.to_series().to_numpy()
    ].sum()


@pytest.mark.parametrize(
    ("bars", "prevalence", "ratio"),
    [
        ({"sensitivity": 0.75}, None, 1),
        ({"ppv": 0.3}, 0.1, 2.5),
        ({"npv": 0.96, "specificity": 0.8}, 0.1, 1),
    ],
)
def test_sample_size_by_brute_force(bars, prevalence, ratio):
    cases, controls, power = pp.sample_size(
        0.9, 0.93, at_least=bars, prevalence=prevalence, controls_per_case=ratio
    ).row(0)[:3]
    powers = [
        chance_of_a_pass(0.9, 0.93, n, math.ceil(n * ratio), bars, prevalence)
        for n in range(cases - 1, cases + 25)
    ]
    assert (controls, power) == (math.ceil(cases * ratio), pytest.approx(powers[1], abs=1e-6))
    assert powers[0] < 0.8 <= min(powers[1:])


@pytest.mark.parametrize(("sensitivity", "bar"), [(0.95, 0.88), (0.99, 0.95)])
def test_no_larger_study_dips_below_the_power(sensitivity, bar):
    """Here the power first reaches 80% at least 20 cases before its last dip."""
    bars = {"sensitivity": bar}
    cases = pp.sample_size(sensitivity, 0.9, at_least=bars)["cases"].item()
    powers = {n: chance_of_a_pass(sensitivity, 0.9, n, 1, bars, None) for n in range(120, 220)}
    assert cases == max(n for n, power in powers.items() if power < 0.8) + 1
    assert cases >= min(n for n, power in powers.items() if power >= 0.8) + 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"at_least": {"ppv": 0.5}, "prevalence": 0.01},
            "expected ppv is 0.15.* does not clear 0.5",
        ),
        ({"at_least": {"sensitivity": 0.9}}, "does not clear"),
        ({"at_least": {"sensitivity": 0.8999}}, "barely clears"),
        ({"at_least": {"ppv": 0.1}}, "needs `prevalence=`"),
        ({"at_least": {"sensitivity": 80}}, "percentage"),
        ({"at_least": {"fpr": 0.01}}, "a bar on sensitivity"),
        ({"at_least": {}}, "needs a bar"),
        ({"at_least": {"specificity": 0.8}, "controls_per_case": 1e9}, "`controls_per_case=1e"),
        ({"at_least": {"specificity": 0.8}, "controls_per_case": 1e-9}, "`controls_per_case=1e"),
        ({"at_least": {"sensitivity": 0.8}, "controls_per_case": 1e5}, "over 2,000,000 people"),
    ],
)
def test_sample_size_mistakes(options, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.sample_size(0.9, 0.95, **options)


@pytest.mark.parametrize(
    ("bars", "prevalence", "scarce_class", "its_share"),
    [
        ({"sensitivity": 0.8}, 0.05, "cases", 0.05),
        ({"specificity": 0.9}, 0.05, "controls", 0.95),
        ({"sensitivity": 0.8, "specificity": 0.9}, 0.75, "controls", 0.25),
        ({"ppv": 0.3}, 0.05, "cases", 0.05),
    ],
)
def test_the_cohort_just_holds_the_class_that_the_bars_need(
    bars, prevalence, scarce_class, its_share
):
    row = pp.sample_size(0.9, 0.95, at_least=bars, prevalence=prevalence).row(0, named=True)
    assert (row["cohort"] - 1) * its_share < row[scarce_class] <= row["cohort"] * its_share + 1e-9


def test_no_cohort_holds_cases_at_a_prevalence_of_zero():
    found = pp.sample_size(0.9, 0.95, at_least={"sensitivity": 0.8}, prevalence=0)
    assert found.select("cases", "cohort").row(0) == (112, None)
