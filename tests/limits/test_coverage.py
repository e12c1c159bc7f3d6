"""The intervals hold the true value as often as the docs say, on average and at worst."""

import polars as pl
import pytest
from scipy import special

from benchmarks.coverage import published, studies
from benchmarks.coverage.counting import mean_widths

DESIGNS = {name: run for table in published.DESIGNS.values() for name, run in table.items()}
# This is too slow for a test at any size, so only the published table has it.
del DESIGNS["Three tests"]

# For each design and method, the least coverage of any cell: the published worst, rounded down.
WORST_CELL = {
    "Given prevalence": {"log": 0.93, "mover": 0.85, "wilson": 0.85},
    "Given prevalence, exact": {"exact": 0.95},
    "Sampled prevalence": {"mover": 0.83, "wilson": 0.87},
    "Uncertain prevalence": {"log": 0.93, "mover": 0.83},
    "Survey": {"Lang-Reiczigel": 0.93, "mover": 0.83, "mover, the prevalence": 0.93},
    "Survey of a rare condition": {
        "Lang-Reiczigel": 0.94,
        "mover": 0.83,
        "mover, the prevalence": 0.94,
    },
    "Standardised survey": {"mover, the prevalence": 0.94},
    "Audit": {"mover": 0.93, "mover, given prevalence": 0.93, "wilson": 0.93},
    "Audit by strata": {"mover": 0.93, "mover, given prevalence": 0.93, "wilson": 0.93},
    "Two audited tests": {"paired difference": 0.92, "paired ratio": 0.92},
    "Counts": {"log": 0.90, "mover": 0.89, "wilson": 0.90},
    "Counts of subgroups": {"log": 0.95, "mover": 0.94, "wilson": 0.93},
    "Rankings": {"Obuchowski": 0.90, "gamma": 0.93, "mover": 0.96},
    "Two models": {"paired difference": 0.90, "paired ratio": 0.93},
    "Rankings of subgroups": {
        "Obuchowski": 0.95,
        "gamma": 0.94,
        "mover": 0.98,
        "paired difference": 0.93,
    },
    "Ratios and losses": {"paired difference": 0.96, "paired ratio": 0.94, "separate ratio": 0.94},
    "Combined tests": {"mover": 0.91},
    "Negatives kept 1 in 50": {"logit": 0.93, "log": 0.93, "mover": 0.95, "wilson": 0.92},
    "Sampled by risk band": {"logit": 0.95, "log": 0.96, "mover": 0.99, "wilson": 0.85},
    "Pooled": {"t, log": 0.90, "t, logit": 0.90, "t, mover": 0.92},
    "A new study": {"t, prediction": 0.91},
    "Two tests": {
        "paired difference": 0.94,
        "paired ratio": 0.88,
        "separate difference": 0.94,
        "separate ratio": 0.94,
    },
    "Two rankings": {"paired t": 0.92},
    "Unlabelled rows": {"mover": 0.90, "profile likelihood": 0.92},
    "Average precision": {"mover, given prevalence": 0.97, "mover, own prevalence": 0.95},
    "Brier score and log loss": {"gamma, given prevalence": 0.90, "gamma, own prevalence": 0.90},
}
# The most that a method's width over spread may be. The weighted, pooled and clustered designs have
# bounds of their own: a tenth above what this file's replicates give, rounded up to 0.05.
USUAL_WIDTH = 1.5
WIDTH = {
    "Negatives kept 1 in 50": {"log": 1.2, "logit": 1.2, "mover": 1.6, "wilson": 3.05},
    "Sampled by risk band": {"log": 2.25, "logit": 2.6, "mover": 2.1, "wilson": 1.6},
    "Pooled": {"t, log": 1.7, "t, logit": 1.6, "t, mover": 1.55},
    "Rankings": {"Obuchowski": 1.25, "gamma": 1.1, "mover": 2.05},
    "Two models": {"paired difference": 1.15, "paired ratio": 1.25},
    "Rankings of subgroups": {
        "Obuchowski": 1.0,
        "gamma": 1.05,
        "mover": 1.7,
        "paired difference": 1.1,
    },
}
# A perfect-looking study has no `peak_mcc_prevalence`, and a null interval counts as a miss.
WORST_CELL_OF_METRIC = {"peak_mcc_prevalence": 0.36}

# These designs are slow, so here they have fewer replicates than in the docs.
REPLICATES = {
    "Survey": 300,
    "Survey of a rare condition": 300,
    "Standardised survey": 300,
    "Audit": 300,
    "Audit by strata": 300,
    "Two audited tests": 300,
    "Counts": 50,
    "Counts of subgroups": 200,
    "Rankings": 30,
    "Two models": 30,
    "Rankings of subgroups": 30,
    "Ratios and losses": 80,
    "Combined tests": 300,
    "Negatives kept 1 in 50": 120,
    "Sampled by risk band": 120,
    "Unlabelled rows": 30,
    "Average precision": 30,
}
# These have so few draws in all that even their means are allowed for chance.
FEW_DRAWS = {"Rankings", "Two models", "Rankings of subgroups"}


def simulate(design):
    return DESIGNS[design](REPLICATES[design]) if design in REPLICATES else DESIGNS[design]()


def less_chance(floor, draws):
    """A floor, less 2.5 standard errors of a share of that many draws."""
    return floor - 2.5 * (floor * (1 - floor) / draws) ** 0.5


def low_means(design, cells):
    """The metrics whose coverage is too low on average."""
    floor = 0.93
    if design in FEW_DRAWS:
        floor = less_chance(floor, REPLICATES[design] * cells["cell"].n_unique())
    means = cells.group_by("metric", "method").agg(pl.mean("coverage"))
    return means.filter(pl.col("coverage") < floor).rows()


def low_cells(design, cells):
    """The cells below their floor. Fewer replicates are allowed for chance."""
    low = []
    for row in cells.iter_rows(named=True):
        floor = WORST_CELL_OF_METRIC.get(row["metric"], WORST_CELL[design][row["method"]])
        if design in REPLICATES:
            floor = less_chance(floor, REPLICATES[design])
        if not row["coverage"] >= floor:
            low.append(row)
    return low


def wide_methods(design, cells):
    """The methods whose intervals are, on average, wider than their bound."""
    if "clusters" in cells:
        cells = cells.filter(pl.col("clusters") >= 20)
    ratios = mean_widths(cells).group_by("method").agg(pl.mean("ratio"))
    bounds = WIDTH.get(design, {})
    return [row for row in ratios.rows() if row[1] > bounds.get(row[0], USUAL_WIDTH)]


@pytest.mark.parametrize("design", DESIGNS)
def test_coverage(design):
    cells = simulate(design)
    assert set(cells["method"]) == set(WORST_CELL[design])
    assert low_means(design, cells) == []
    assert low_cells(design, cells) == []
    assert wide_methods(design, cells) == []
    assert wide_methods(design, cells.with_columns(pl.col("width") * 2))

    # One bad cell is enough to fail, for any method, though the means may hide it.
    for method in WORST_CELL[design]:
        cell = cells.filter(~pl.col("metric").is_in(list(WORST_CELL_OF_METRIC)), method=method)
        assert low_cells(design, cell.head(1).with_columns(coverage=0.7))


@pytest.mark.parametrize("design", ["Sampled prevalence", "Two rankings", "Pooled"])
def test_intervals_that_are_too_narrow_fail(design, monkeypatch):
    """With every normal and t quantile at 0.6 of its value."""
    t_quantile = special.stdtrit
    monkeypatch.setattr(special, "stdtrit", lambda *arguments: 0.6 * t_quantile(*arguments))
    monkeypatch.setattr("statistics.NormalDist.inv_cdf", lambda _, p: 0.6 * float(special.ndtri(p)))
    # The pooled reviews are cached, and other tests must not get these ones.
    monkeypatch.setattr(studies, "_reviews", studies._reviews.__wrapped__)
    cells = simulate(design)
    assert low_means(design, cells)
    assert low_cells(design, cells)
