"""`shift_prior`: move a calibrated probability to another prevalence."""

from __future__ import annotations

import polars as pl

from polars_prevalence._graph import backends
from polars_prevalence._graph.checks import PROBABILITY, TARGET
from polars_prevalence._graph.inputs import Input, check_flags, read
from polars_prevalence._graph.terms import defined


def shift_prior(
    probability: Input, source: Input, target: Input, *, strict: bool = True
) -> pl.Expr:
    """A calibrated probability, moved from the prevalence it was trained at to another.

    Probabilities of 0 and 1 stay exactly that. The result is named ``shift_prior``.

    Parameters
    ----------
    probability
        The model's probability of the positive class.
    source
        The prevalence that it is calibrated for, strictly between 0 and 1.
    target
        The prevalence where it will be used.

    Examples
    --------
    >>> pl.select(pp.shift_prior(0.9, 0.5, 0.01)).item()
    0.083333...
    """
    check_flags(strict=strict)
    chance = read(probability, "probability", PROBABILITY, strict=strict)
    old = read(source, "source prevalence", TARGET, strict=strict)
    new = read(target, "target prevalence", PROBABILITY, strict=strict)
    # Bayes' rule: multiply the odds by the new prevalence's odds over the old one's. The two sides
    # of the odds are kept apart, so that nothing is divided by 0.
    odds_for = chance * (new * (1 - old))
    odds_against = (1 - chance) * ((1 - new) * old)
    return backends.to_expr(defined(odds_for / (odds_for + odds_against)), "shift_prior")
