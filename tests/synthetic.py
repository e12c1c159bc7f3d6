"""Synthetic rows of predictions that many tests share."""

import numpy as np
import polars as pl

_generator = np.random.default_rng(0)
_y = _generator.random(600) < 0.4
ROWS = pl.DataFrame(
    {
        "g": _generator.integers(0, 4, 600),
        "y": _y,
        "s": (_generator.normal(_y) * 3).round() / 3,
        "w": _generator.integers(0, 4, 600) * 0.7,
    }
).with_columns(guess=pl.col("s") >= 0.5)
