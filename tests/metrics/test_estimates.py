"""Point estimates: cases that other libraries get wrong, and other tools' answers."""

import math

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import polars_prevalence as pp

pytestmark = pytest.mark.usefixtures("backend")


def of_counts(names, dtype=pl.Int64, prevalence=None, **cells):
    frame = pl.DataFrame({cell: [cells.get(cell, 0)] for cell in ("tp", "fp", "fn", "tn")}).cast(
        dtype
    )
    return pp.score(frame, names, prevalence=prevalence).select(names).row(0)


@pytest.mark.parametrize("dtype", [pl.Int32, pl.UInt32])
def test_overflow(dtype):
    assert of_counts(["mcc"], dtype, tp=90_000, tn=90_000, fp=10_000, fn=10_000) == (0.8,)
    assert of_counts(["mcc"], dtype, tp=10_000, tn=10_000, fp=90_000, fn=90_000) == (-0.8,)


def test_an_empty_margin_is_not_zero():
    assert of_counts(["mcc"], tn=6) == (None,)


def test_counts_are_not_routed_through_rates():
    assert of_counts(["sensitivity", "ppv", "npv", "f1"], fp=3, tn=7) == (None, 0, 1, 0)


def test_unbounded_is_not_undefined():
    names = ["lr_positive", "lr_negative", "phi_e"]
    assert of_counts(names, tp=3, fn=1, tn=5) == (math.inf, 0.25, 0)


def test_sample_against_target_prevalence():
    cells = {"tp": 90, "fn": 10, "fp": 5, "tn": 95}
    assert of_counts(["ppv"], **cells) == (18 / 19,)
    assert of_counts(["ppv"], prevalence=0.02, **cells) == pytest.approx((18 / 67,), rel=1e-15)


def test_rounding_at_chance():
    rates = pl.DataFrame(
        [(k / 100, 1 - k / 100, (100 - k) / 100) for k in range(101)], orient="row"
    )
    for other in ("column_1", "column_2"):
        assert not rates.select(pp.rates("column_0", other).informative()).to_series().any()
    k = pl.int_range(50)
    assert not pl.select(
        pp.counts(tp=k, fn=49 - k, fp=3 * k, tn=3 * (49 - k)).informative().any()
    ).item()


def test_the_essay():
    """Precision is recall times the truth-to-label ratio, and any two of three can look good."""
    tables = pl.DataFrame(
        {
            "tp": [9, 1, 9, 9, 1],
            "fp": [9, 0, 1, 0, 9],
            "fn": [0, 9, 0, 0, 9],
            "tn": [91, 90, 0, 9, 1],
        }
    )
    scored = pp.score(tables, ["blind_spot", "precision", "recall", "truth_to_label_ratio"])
    assert scored["blind_spot"].to_list() == ["precision", "recall", "specificity", None, None]
    assert scored["precision"].to_numpy() == pytest.approx(
        scored["recall"] * scored["truth_to_label_ratio"]
    )


def test_scikit_learn():
    generator = np.random.default_rng(2)
    for _ in range(10):
        y = generator.random(300) < generator.uniform(0.2, 0.8)
        guess = y ^ (generator.random(300) < generator.uniform(0.05, 0.7))
        tn, fp, fn, tp = metrics.confusion_matrix(y, guess).ravel()
        theirs = {
            "precision": metrics.precision_score(y, guess),
            "recall": metrics.recall_score(y, guess),
            "accuracy": metrics.accuracy_score(y, guess),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, guess),
            "f1": metrics.f1_score(y, guess),
            "jaccard": metrics.jaccard_score(y, guess),
            "mcc": metrics.matthews_corrcoef(y, guess),
            "kappa": metrics.cohen_kappa_score(y, guess),
        }
        theirs["lr_positive"], theirs["lr_negative"] = metrics.class_likelihood_ratios(y, guess)
        ours = of_counts(list(theirs), tp=tp, fp=fp, fn=fn, tn=tn)
        assert ours == pytest.approx(tuple(theirs.values()), rel=1e-12, abs=1e-14)
        f2 = pl.select(pp.counts(tp=tp, fp=fp, fn=fn, tn=tn).fbeta(2)).item()
        assert f2 == pytest.approx(metrics.fbeta_score(y, guess, beta=2), rel=1e-12)


def assert_matches(frame, theirs, ours):
    """Equal wherever the other tool has an answer, which must be nearly everywhere."""
    pairs = frame.select(
        theirs=pl.col(theirs).cast(pl.Float64).fill_nan(None), ours=ours
    ).drop_nulls("theirs")
    assert pairs.height > 0.9 * frame.height
    assert pairs["ours"].to_numpy() == pytest.approx(
        pairs["theirs"].to_numpy(), rel=1e-9, abs=1e-12
    )


def test_yardstick_on_counts(reference):
    frame, test = reference("expected/yardstick_counts"), pp.counts()
    names = (
        "sensitivity specificity precision ppv npv accuracy balanced_accuracy youden f1 mcc kappa"
    )
    ours = {name: getattr(test, name)() for name in names.split()}
    ours |= {"f05": test.fbeta(0.5), "f2": test.fbeta(2)}
    for p in (0.001, 0.05, 0.25):
        ours |= {f"ppv_at_{p}": test.at(p).ppv(), f"npv_at_{p}": test.at(p).npv()}
    for name, expr in ours.items():
        assert_matches(frame, name, expr)


def test_yardstick_on_rates(reference):
    frame = reference("expected/yardstick_bfarm")
    for p in (0.001, 0.05):
        assert_matches(frame, f"ppv_at_{p}", pp.rates().at(p).ppv())
        assert_matches(frame, f"npv_at_{p}", pp.rates().at(p).npv())


def test_metrica(reference):
    assert_matches(
        reference("expected/metrica_threshold"), "prevalence_threshold", pp.counts().phi_e()
    )
