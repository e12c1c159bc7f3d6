"""A calculation of several steps on a group's rows, written as one expression.

On a frame, you would sort the rows, add a column or two, and then sum. But a metric such as the AUC
must be a single expression, so that it works in `agg` and `over`, and there is no frame to add
columns to. So a struct takes the place of the frame. Each group has one struct, and each of its
fields is a list that holds a whole column of that group.

| On a frame                 | Here                                 |
|----------------------------|--------------------------------------|
| `pl.col("x")`              | `list_items("x")`                    |
| `with_columns(y=values)`   | The step `{"y": values.implode()}`   |
| A final `select(summary)`  | `summarise(steps, summary)`          |

For example, this finds the largest gap between neighbouring scores, and sorts them only once:

>>> steps = [
...     {"scores": pl.col("score").sort().implode()},
...     {"gaps": list_items("scores").diff().implode()},
... ]
>>> pl.DataFrame({"score": [7, 1, 2]}).select(summarise(steps, list_items("gaps").max())).item()
5
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import polars as pl

from polars_prevalence._graph.terms import Term, opaque

Fields: TypeAlias = Mapping[str, pl.Expr]
"""One step: the fields to add to the struct, by name."""


def list_items(field: str) -> pl.Expr:
    """Return the items of one of the struct's lists, as a column."""
    return pl.field(field).explode(empty_as_null=False)


def summarise(steps: Sequence[Fields], summary: pl.Expr) -> pl.Expr:
    """Build the struct step by step, and return a summary of it.

    The first step reads the caller's frame. Later steps, and the summary, read earlier fields.
    """
    first, *later = steps
    struct = pl.struct([expr.alias(name) for name, expr in first.items()])
    for step in (*later, {"summary": summary}):
        struct = struct.struct.with_fields(**step)
    return struct.struct.field("summary")


def summarise_as_terms(steps: Sequence[Fields], summaries: Fields) -> dict[str, Term]:
    """Like `summarise`, but return several summaries, each as a term for use in formulas.

    The summaries are computed together, and each term reads its field of that one result. So a
    formula that uses many of them still runs the steps only once.
    """
    together = pl.struct([expr.cast(pl.Float64).alias(name) for name, expr in summaries.items()])
    shared = opaque(summarise(steps, together))
    return {name: opaque(functools.partial(_take_field, name), shared) for name in summaries}


def _take_field(name: str, struct: pl.Expr) -> pl.Expr:
    return struct.struct.field(name)
