"""Synthetic rows whose scores are normal within each class."""

import numpy as np
import polars as pl
from scipy.special import expit


def scored(rows, prevalence, seed, shift=0.0):
    """Rows with a label y, a score x, its probability p at 50%, a weight w and a group g."""
    random = np.random.default_rng(seed)
    y = random.random(rows) < prevalence
    x = random.normal(2.5 * y + shift)
    return pl.DataFrame(
        {
            "y": y,
            "x": x,
            "p": expit(2.5 * (x - 1.25)),
            "w": random.integers(1, 4, rows),
            "g": random.integers(0, 2, rows),
        }
    )


VALIDATION = scored(3000, 0.4, 0)
Y = VALIDATION["y"].to_numpy()
P = VALIDATION["p"].to_numpy()
W = VALIDATION["w"].to_numpy()
