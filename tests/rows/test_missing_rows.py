"""Truths that are missing by result, and results by truth, are refused by every route."""

import itertools
import math

import numpy as np
import polars as pl
import pytest

import polars_prevalence as pp

REFUSALS = (pp.PrevalenceError, pl.exceptions.InvalidOperationError)

# Synthetic. All 200 alerts were checked, and 180 of the 1,800 other rows.
ALERTS = pl.DataFrame(
    {
        "y": [1] * 80 + [0] * 120 + [1] * 2 + [0] * 178 + [None] * 1620,
        "z": [1] * 200 + [0] * 1800,
    }
).with_columns(g=1, id=pl.int_range(pl.len()) // 2, one=1.0, w=10.0 - 9 * pl.col("z"))
# Synthetic. There is no result for 30 of 100 cases, and for 90 of 100 controls.
UNDETECTED = pl.DataFrame(
    {"y": [1] * 100 + [0] * 100, "z": [1] * 70 + [None] * 30 + [1] * 10 + [None] * 90}
).with_columns(g=1, id=pl.int_range(pl.len()), one=1.0)


def lazily(rows, expr):
    return rows.lazy().group_by("g").agg(expr).collect(engine="streaming")


def ranking(**design):
    return pp.ranking("y", "z", **design)


ROUTES = {
    "ranking": lambda rows, **o: lazily(rows, ranking(**o).roc_auc()),
    "brier": lambda rows, **o: rows.select(ranking(**o).at(0.1).interval("brier")),
    "rankings": lambda rows, **o: rows.select(
        pp.compare(pp.ranking("y", "one", **o), ranking(**o)).difference("roc_auc")
    ),
    "cut": lambda rows, **o: rows.select(ranking(**o).cut(1).ppv()),
    "labels": lambda rows, **o: rows.select(pp.labels("y", "z", **o).sensitivity()),
    "cells": lambda rows, **o: lazily(rows, pp.labels("y", "z", **o).cells()),
    "namespace": lambda rows, **o: rows.select(
        pl.col("y").prevalence.labels("z", **o).specificity().over("g")
    ),
    "compare": lambda rows, **o: rows.group_by("g").agg(
        pp.compare(pp.labels("y", "one", **o), pp.labels("y", "z", **o)).difference("recall")
    ),
    "evaluate": lambda rows, **o: pp.evaluate(rows, "y", predicted="z", by="g", **o),
    "scores": lambda rows, **o: pp.evaluate(rows, "y", score="z", threshold=1, **o),
    "sweep": lambda rows, **o: pp.sweep(rows, "y", "z", **o),
    "sweep by": lambda rows, **o: pp.sweep(rows, "y", "z", by="g", **o),
    "thresholds": lambda rows, **o: pp.sweep(rows, "y", "z", thresholds=[0.5], **o),
    "calibration": lambda rows, **o: pp.calibration(rows, "y", "z", by="g", **o),
    "one_vs_rest": lambda rows, **o: pp.one_vs_rest(rows, "y", "z", **o),
}
DESIGNS = [{"weight": "one"}, {"weight": "one", "frequency": True}, {"cluster": "id"}]


CASES = [
    *[(route, {}) for route in ROUTES],
    *itertools.product(["labels", "ranking", "evaluate", "sweep", "calibration"], DESIGNS),
]


@pytest.mark.parametrize(("route", "design"), CASES, ids=str)
def test_both_gaps_are_refused(route, design):
    with pytest.raises(REFUSALS, match=r"truths are missing by result: (100|10)% .* and (10|100)%"):
        ROUTES[route](ALERTS, **design)
    with pytest.raises(REFUSALS, match=r"results are missing by truth: (70|10)% .* and (10|70)%"):
        ROUTES[route](UNDETECTED, **design)


@pytest.mark.parametrize("route", ROUTES)
def test_the_remedies_work(route):
    ROUTES[route](ALERTS.drop_nulls())
    ROUTES[route](ALERTS, weight="w")
    ROUTES[route](UNDETECTED.fill_null(0))
    ROUTES[route](ALERTS.with_columns(pl.col("y").shuffle(0)))


@pytest.mark.parametrize("route", ["labels", "evaluate", "sweep", "calibration"])
def test_only_weights_that_explain_the_gap_excuse_it(route):
    if_checked = pl.when(pl.col("y").is_not_null())
    ROUTES[route](ALERTS.with_columns(w=if_checked.then(3 * pl.col("w"))), weight="w")
    for weight in (if_checked.then(1.0), pl.col("w").sqrt()):
        with pytest.raises(REFUSALS, match="the weights do not make up for"):
            ROUTES[route](ALERTS.with_columns(w=weight), weight="w")


def test_the_remedies_give_the_right_figures(command):
    assert ROUTES["labels"](ALERTS, weight="w").item() == pytest.approx(0.8)
    ct = UNDETECTED.with_columns(ct=pl.col("z") * 30.0)
    options = {"score": "ct", "threshold": 35, "lower_is_positive": True}
    assert pp.evaluate(ct.fill_null(math.inf), "y", **options)["sensitivity"].item() == 0.7

    ALERTS.write_csv("alerts.csv")
    line = ["evaluate", "alerts.csv", "--truth", "y", "--predicted", "z"]
    assert "use evaluate with --audit, or let --weight" in command(*line, status=1).stderr
    for remedy in (["--audit"], ["--weight", "w"]):
        assert command(*line, *remedy).frame["sensitivity"].item() == pytest.approx(0.8)
    ct.fill_null(math.inf).write_csv("ct.csv")
    line = ["--truth", "y", "--score", "ct", "--threshold", 35, "--lower-is-positive"]
    assert command("evaluate", "ct.csv", *line).frame["sensitivity"].item() == 0.7


def test_checks_of_only_the_highest_scores_are_seen():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"z": random.random(5000), "u": random.random(5000)})
    rows = rows.with_columns(y=pl.when((pl.col("z") > 0.99) | (pl.col("u") < 0.1)).then(True))
    with pytest.raises(pp.PrevalenceError, match="100% of the rows with the more positive"):
        pp.sweep(rows, "y", "z")


@pytest.mark.parametrize("route", ["labels", "evaluate"])
def test_results_that_the_caller_excludes_are_no_gap(route):
    rows = pl.concat([UNDETECTED.fill_null(2), ALERTS.filter(y=0, z=0).select(UNDETECTED.columns)])
    ROUTES[route](rows, negative=0, indeterminate="exclude")


def test_rows_that_are_missing_at_random_pass_in_many_groups():
    random = np.random.default_rng(1)
    size = 200_000
    y = random.random(size) < 0.3
    rows = pl.DataFrame({"y": y, "z": random.normal(2.0 * y), "g": np.arange(size) // 100})
    rows = rows.with_columns(
        pl.when(pl.Series(random.random(size) < 0.7)).then(name) for name in "yz"
    )
    pp.sweep(rows, "y", "z", by="g")
    lazily(rows, pp.labels("y", pl.col("z") > 1).cells())


def test_whole_clusters_may_be_missing():
    random = np.random.default_rng(2)
    z, is_kept = (np.repeat(random.random(800) < 0.5, 100) for _ in range(2))
    rows = pl.DataFrame({"z": z, "id": np.arange(80_000) // 100, "g": np.arange(80_000) // 4000})
    rows = rows.with_columns(y=pl.when(pl.Series(is_kept)).then("z"))
    pp.evaluate(rows, "y", predicted="z", by="g", cluster="id", metrics="f1")
    with pytest.raises(pp.PrevalenceError, match="missing by result"):
        pp.evaluate(rows, "y", predicted="z", by="g", metrics="f1")


def test_a_cut_makes_the_checks_of_its_ranking():
    third = pl.DataFrame({"y": ["pos", "pos", "neg", "not done"], "s": [0.9, 0.4, 0.1, 0.8]})
    with pytest.raises(REFUSALS, match="not done"):
        third.select(pp.ranking("y", "s", positive="pos").cut(0.5).specificity())
    with pytest.raises(REFUSALS, match="missing by result"):
        ALERTS.select(ranking().cut(0).ppv())  # all on one side of the threshold


@pytest.mark.parametrize("route", ["labels", "ranking", "evaluate", "sweep", "calibration"])
def test_a_row_without_a_weight_is_a_gap(route):
    if_checked = pl.when(pl.col("y").is_not_null())
    rows = ALERTS.with_columns(
        pl.col("y").fill_null(0), w=if_checked.then("w"), one=if_checked.then(1.0)
    )
    ROUTES[route](rows, weight="w")
    with pytest.raises(REFUSALS, match="without a weight"):
        ROUTES[route](rows, weight="one")


def test_a_row_without_a_threshold_is_a_gap():
    rows = UNDETECTED.with_columns(t=pl.col("z"), z=1)
    with pytest.raises(REFUSALS, match="missing by truth"):
        pp.evaluate(rows, "y", score="z", threshold="t")
    with pytest.raises(REFUSALS, match="missing by truth"):
        rows.select(ranking().cut("t").ppv())


@pytest.mark.parametrize("route", ["labels", "evaluate"])
def test_unchecked_results_that_count_as_wrong_are_a_gap(route):
    rows = pl.DataFrame({"y": [1, 0] * 100 + [None] * 100, "z": [1, 0] * 100 + [2] * 100, "g": 1})
    ROUTES[route](rows, negative=0, indeterminate="exclude")
    with pytest.raises(REFUSALS, match="missing by result"):
        ROUTES[route](rows, negative=0, indeterminate="wrong")
