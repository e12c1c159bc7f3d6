"""Formulas as graphs of terms, and the two back ends that compute them. It knows no metric.

Start at `terms`. `inputs` and `checks` turn a user's columns into checked terms, and `backends`
chooses how terms are computed:

- natively, as Polars expressions: `native`, with `staging` and `polars_ops`;
- fused, as one compiled loop: `fused`, with `program` to write the loop and `kernel` to run it.
  `in_memory` calls that loop on a DataFrame without a query.
"""
