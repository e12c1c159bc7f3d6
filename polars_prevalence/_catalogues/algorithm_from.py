"""`algorithm_from`: a row of the search's result, as an algorithm."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from polars_prevalence._catalogues.named_tests import Naming
from polars_prevalence._catalogues.search.candidates import TEST_COLUMNS, Candidates, TableOptions
from polars_prevalence._catalogues.search.goal import read_goal
from polars_prevalence._errors import ArgumentTypeError, PrevalenceError, listing
from polars_prevalence._evidence.catalogue import Catalogue
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._expressions.algorithm import Algorithm, algorithm
from polars_prevalence._expressions.combinations import DependenceInput
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Rates
from polars_prevalence._graph import native
from polars_prevalence._graph.inputs import Input, check_flags
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._graph.staging import reads_frame, unstaged
from polars_prevalence._graph.terms import UNKNOWN, constant, opaque, tag, walk
from polars_prevalence._tables.frames import Table, collect, to_polars
from polars_prevalence._tables.query_errors import as_prevalence_errors
from polars_prevalence._tables.roles import Columns, Percent


def algorithm_from(
    row: Mapping[str, Any] | pl.DataFrame,
    tests: Table,
    *,
    dependence: DependenceInput,
    label: Naming = None,
    cost: Input | None = None,
    shrink: bool = True,
    columns: Columns = None,
    percent: Percent = None,
) -> Algorithm:
    """A row of the result of `best_algorithms` as an `algorithm`, with each test's evidence.

    With the search's own arguments it gives the row's figures. It holds numbers, so it can be drawn
    by `plot.flow`, or tried at another dependence. Its tests go by their labels, as in `runs`.

    Parameters
    ----------
    row
        A DataFrame of one row, or a dictionary as from ``best.row(0, named=True)``. Its `by`
        columns, which stand before ``rank``, pick its group of tests.
    tests, dependence, label, cost, shrink, columns, percent
        As in `best_algorithms`.

    Examples
    --------
    >>> kits = pl.DataFrame({"kit": ["strip", "lab"], "sens": [0.99, 0.99], "spec": [0.97, 0.99]})
    >>> best = pp.best_algorithms(kits, prevalence=0.02, dependence=0.1, maximize="ppv", top=1)
    >>> cautious = pp.algorithm_from(best, kits, dependence=0.5).at(0.02)
    >>> best["ppv"].item(), pl.select(cautious.ppv()).item()
    (0.94..., 0.79...)
    """
    if isinstance(row, pl.DataFrame) and row.height == 1:
        row = row.row(0, named=True)
    if not isinstance(row, Mapping) or not {"rule", "first"} <= row.keys():
        raise ArgumentTypeError("give one row of the result of best_algorithms, as in best.head(1)")
    if row["rule"] is None:
        raise PrevalenceError("no algorithm qualified in that row's search, so it has none")
    check_flags(shrink=shrink)
    names = [row[place] for place in TEST_COLUMNS if row.get(place) is not None]

    with as_prevalence_errors(may_read_files=True):
        frame = collect(to_polars(tests).lazy())
        before_figures = list(row)[: list(row).index("rule")]
        for key in set(before_figures) & set(frame.columns) - {"rank"}:
            if key != "prevalence" or (frame[key].n_unique() > 1 and row[key] in frame[key]):
                frame = frame.filter(column(key).eq_missing(row[key]))
        options = TableOptions(
            prevalence=0.5, cost=cost, label=label, columns=columns, percent=percent, shrink=shrink
        )
        candidates = Candidates(
            frame, read_goal(None, "ppv", None, None, 0.95), options, warns=False
        )
        known = candidates.by_label()
        if missing := [name for name in names if name not in known]:
            raise PrevalenceError(
                f"the table has no test {listing(missing)}, but has {listing(known, 5)}: give the "
                "search's own table and `label=`"
            )
        parts, costs = {}, {}
        for letter, name in zip("ABC", names, strict=False):
            source, costs[letter] = known[name]
            test = _with_numbers(candidates.catalogue, collect(source), name)
            parts[letter] = Rates(test, _origin=Origin("row", {"label": name}))
    made = algorithm(
        row["rule"], parts, costs=None if cost is None else costs, dependence=dependence
    )
    return replace(made, _paths=made._paths._replace(names=names))


def _with_numbers(catalogue: Catalogue, row: pl.DataFrame, name: str) -> Test:
    """Return the test in one row of a table, with the row's values in place of its columns."""
    test = next(
        kind.test
        for kind in catalogue.kinds
        if kind.rows is None or row.select(native.to_expr(kind.rows, "is_kind")).item()
    )
    rates = [*test.rate_evidence, *test.in_new_setting.rate_evidence]
    terms = [
        term
        for rate in rates
        for term in (rate.known, *rate.ends(0.9).lower, *rate.ends(0.9).upper)
    ]
    inputs = [term for term in walk([*terms, *test.correlations.values()]) if reads_frame(term)]
    values = row.select(unstaged(term).alias(str(number)) for number, term in enumerate(inputs))
    replacements: dict[int, Any] = {}
    for term, value in zip(inputs, values, strict=True):
        number = opaque(pl.lit(value.item(), value.dtype))
        if value.dtype.is_float():
            number = UNKNOWN if value.item() is None else constant(value.item())
        # The tag keeps two tests with equal counts from being taken for one study.
        replacements[id(term)] = tag(name, number)
    return copy.deepcopy(test, replacements)
