from polars_prevalence._expressions.counts import counts
from polars_prevalence._expressions.rates import rates

__all__ = ["counts", "rates"]
