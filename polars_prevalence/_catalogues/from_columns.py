"""`from_columns`: the test in each row of a stored table, for use in expressions."""

from __future__ import annotations

from dataclasses import replace

from polars_prevalence._catalogues.scenarios import read_prevalence
from polars_prevalence._evidence.catalogue import Catalogue, note_if_shrunk
from polars_prevalence._evidence.role_reader import open_table
from polars_prevalence._evidence.row_kinds import other_kinds
from polars_prevalence._expressions.counts import Counts
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._graph.inputs import check_flags
from polars_prevalence._tables.frames import Table, to_polars
from polars_prevalence._tables.naming import ColumnNames
from polars_prevalence._tables.roles import Columns, Percent


def from_columns(
    frame: Table, *, columns: Columns = None, percent: Percent = None, strict: bool = True
) -> Counts:
    """The test in each row of a table, for use in expressions, read as `score` reads it.

    Whatever the table holds is used: counts or rates, their limits, the evidence of weights and
    clusters, the priors of `shrink`, the model of `pool`, and a prevalence. Only the schema is
    looked at, so the result serves any frame with those columns.

    The result has the methods of `Counts`. One that the table cannot support raises, as `ppv` does
    for rates with no prevalence, until `at` gives one.

    Parameters
    ----------
    columns, percent, strict
        As in `score`.

    Examples
    --------
    >>> rows = pl.DataFrame({"day": [1, 1, 2, 2], "y": [1, 0, 1, 0], "call": 1, "w": [1, 9, 1, 9]})
    >>> days = rows.group_by("day").agg(pp.labels("y", "call", weight="w").cells())
    >>> days.select(pp.from_columns(days).sum().interval("ppv")).item()
    {'estimate': 0.1, 'lower': 0.0..., 'upper': 0...}
    """
    check_flags(strict=strict)
    _, reader = open_table(
        to_polars(frame).lazy(), columns, percent, strict=strict, wants_limits=True
    )
    note_if_shrunk(reader.roles)
    reader = replace(reader, in_place=True)
    catalogue = Catalogue(reader)
    kinds = catalogue.kinds
    main = catalogue.main_test
    if refused := other_kinds(kinds):
        main = Catalogue(replace(reader, refused=refused)).main_test
    origin = Origin("from_columns", {"columns": columns, "percent": percent or None})

    target = read_prevalence(None, catalogue, ColumnNames(reader.schema), "")
    if target.term is None:
        return Counts(main, _origin=origin, _kinds=tuple(kinds))
    prevalence = (target.term, target.limits)
    moved = tuple(
        kind._replace(test=kind.test.at(*prevalence), as_studied=kind.as_studied or kind.test)
        for kind in kinds
    )
    return Counts(main.at(*prevalence), _origin=origin, _kinds=moved, _stored_prevalence=prevalence)
