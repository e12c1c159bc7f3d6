"""Synthetic tables with zero cells, missing values and odd published limits."""

import itertools

import polars as pl

import polars_prevalence as pp

CELLS = ["tp", "fp", "fn", "tn"]
TABLES = pl.DataFrame(
    list(itertools.product([0, 1, 49, None], [0, 1, 20], [0, 7], [0, 5, 98])),
    schema=CELLS,
    orient="row",
).with_row_index("id")
TRIPLES = [
    (0, 0, 0.2),
    (0.9, 0.8, 0.95),
    (1, 0.9, 1.006),
    (1, 1, 1),
    (0.5, 0.6, 0.7),
    (0.4, None, 0.5),
]
PUBLISHED = pl.DataFrame(
    [(*a, *b) for a, b in itertools.product(TRIPLES, repeat=2)],
    schema=dict.fromkeys(
        ["sens", "sens_lower", "sens_upper", "spec", "spec_lower", "spec_upper"], pl.Float64
    ),
    orient="row",
).with_row_index("id")
LIMITED = pp.rates(
    "sens",
    "spec",
    sensitivity_limits=("sens_lower", "sens_upper"),
    specificity_limits=("spec_lower", "spec_upper"),
)
