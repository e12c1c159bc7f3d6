from polars_prevalence._expressions.counts import Counts
from polars_prevalence._expressions.rates import Population, Rates, state_of

__all__ = ["Counts", "Population", "Rates", "state_of"]
