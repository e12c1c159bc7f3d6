"""The formulas and their registry."""

# Defining a metric registers it. This import makes the registry whole for everyone who reads it.
from polars_prevalence._metrics import of_populations as _of_populations  # noqa: F401
