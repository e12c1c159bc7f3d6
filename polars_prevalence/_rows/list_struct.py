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
| `filter`, `sort` and so on | The methods of `ListFrame`           |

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
import operator
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._graph.terms import Term, opaque

Fields: TypeAlias = Mapping[str, pl.Expr]
"""One step: the fields to add to the struct, by name."""


def list_items(field: str) -> pl.Expr:
    """Return the items of one of the struct's lists, as a column."""
    return pl.field(field).explode(empty_as_null=False)


def reordered(field: str, order: str) -> pl.Expr:
    """Return one of the struct's lists, in the order of the positions that another holds."""
    items = list_items(field)
    positions = list_items(order)
    # In a `group_by` that has no group, Polars gives a `gather` the type Null, which later steps
    # refuse. The condition always holds, and serves only to keep the items' type.
    return pl.when(positions.is_not_null()).then(items.gather(positions)).otherwise(items).implode()


def as_boolean(labels: pl.Expr) -> pl.Expr:
    """Return the same labels, in a form that stays Boolean in a `group_by` that has no group.

    There, labels that depend on an aggregation get the type Null, which `&` and `~` refuse. Polars
    would optimise away a cast straight to Boolean.
    """
    return labels.cast(pl.Int8).cast(pl.Boolean)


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


class ListFrame(NamedTuple):
    """The steps that build a struct, and the names of the lists in it that make up one table.

    Each method adds steps. Its expressions read the columns with `list_items`.
    """

    steps: Sequence[Fields]
    columns: Sequence[str] = ()

    @classmethod
    def of(cls, columns: Fields) -> ListFrame:
        """Gather some columns of the caller's frame."""
        # A struct repeats a literal for every row.
        row = pl.struct([column.alias(name) for name, column in columns.items()])
        fields = {name: list_items("rows").struct.field(name) for name in columns}
        return cls([{"rows": row.implode()}]).select(fields)

    def select(self, columns: Fields) -> ListFrame:
        """Return a table of these columns. The struct keeps its other fields."""
        step = {name: column.implode() for name, column in columns.items()}
        return ListFrame([*self.steps, step], list(columns))

    def filter(self, condition: pl.Expr) -> ListFrame:
        """Return the rows that meet a condition."""
        kept = {name: list_items(name).filter(list_items("is_kept")) for name in self.columns}
        return self.select({"is_kept": condition}).select(kept)

    def sort(self, keys: Sequence[str]) -> ListFrame:
        """Return the rows in the order of some columns."""
        ids = [list_items(key) for key in keys]
        sort_key = pl.struct(ids) if len(ids) > 1 else ids[0]  # bare ids sort faster than a struct
        find_order = {"order": sort_key.arg_sort().implode()}
        in_order = {name: reordered(name, "order") for name in self.columns}
        return ListFrame([*self.steps, find_order, in_order], self.columns)

    def sum_by(self, keys: Sequence[str], values: Fields) -> ListFrame:
        """Return the keys and the sums of some Float64 values, for each run of equal keys."""
        changes = [list_items(key).ne_missing(list_items(key).shift(-1)) for key in keys]
        ends_run = list_items("ends_run")
        columns = {key: list_items(key).filter(ends_run) for key in keys}
        for name, value in values.items():
            running = value.cum_sum().filter(ends_run)
            columns[name] = running - running.shift(1, fill_value=0.0)
        return self.select({"ends_run": functools.reduce(operator.or_, changes)}).select(columns)
