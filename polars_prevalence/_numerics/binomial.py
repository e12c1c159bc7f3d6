"""Binomial probabilities on arrays.

They use `scipy.special`, because `scipy.stats` takes three times as long to import.
"""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from polars_prevalence._numerics.arrays import Floats, Integers


def log_choose(n: Floats | Integers, k: Floats | Integers) -> Floats:
    """Return the logarithm of the number of ways to choose k of n."""
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def binomial_probability(k: Integers, n: Integers, chance: float) -> Floats:
    """Return the probability of k successes in n trials. It is 0 where k exceeds n."""
    return np.asarray(np.exp(log_choose(n, k) + xlogy(k, chance) + xlog1py(n - k, -chance)))
