"""Tables in which each row is a test: scoring and ranking them.

A call of `score` passes through these files in turn:

- `_limits/requests` checks the arguments, and parses the names of the metrics.
- `_evidence/catalogue` turns the table's columns into tests. `from_columns` stops after the next.
- `scenarios` reads the prevalence at which the tests will be used.
- `planning` builds a term (a formula) for each new column, and names it.
- `plan` holds those terms, and runs them.

`shrink` adds priors to a table, by way of `fitted_priors`. They are one more kind of row.
"""
