"""A small part of `benchmarks.coverage.algorithms`: intervals of a tree, and of a search's best."""

import polars as pl

from benchmarks.coverage import algorithms


def test_the_intervals_of_a_tree_hold_the_truth():
    cells = algorithms.trees(1000, ["with a repeat"], every=13)
    assert cells["metric"].n_unique() == 6
    assert cells["coverage"].min() > 0.9
    assert cells.select(pl.sum("width") / pl.sum("spread")).item() < 1.5


def test_the_winner_keeps_its_lower_limit_only_after_shrinking():
    found = algorithms.winners(["Highest PPV"], ["equal"], [200], draws=10)
    plain, shrunk = found.group_by("shrunk").agg(pl.mean("holds")).sort("shrunk")["holds"]
    assert plain < 0.5
    assert shrunk >= 0.9
