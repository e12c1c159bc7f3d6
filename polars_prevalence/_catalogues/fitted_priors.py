"""Fit priors to the groups of one or several tables of tests, and add them as columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_prevalence._catalogues.shrink_duds import warn_of_duds
from polars_prevalence._errors import PrevalenceError, listing, rows_text, warn
from polars_prevalence._evidence.catalogue import Catalogue
from polars_prevalence._evidence.priors import counts_to_fit
from polars_prevalence._evidence.role_reader import RoleReader
from polars_prevalence._graph.backends import with_terms
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._tables.groups import By, Groups, check_spellings
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.query_errors import as_prevalence_errors
from polars_prevalence._tables.roles import (
    CELLS_OF,
    COUNTS,
    PRIOR_OF,
    RATES,
    Columns,
    Percent,
    Role,
    Roles,
    find_roles,
    percent_roles,
)
from polars_prevalence._tables.stacking import stack

_PRIOR_COLUMNS = [str(PRIOR_OF[cell]) for cell in (Role.TP, Role.FN, Role.FP, Role.TN)]


class TableToShrink:
    """A table of tests, with each row's group and its effective counts.

    The arguments are those of `shrink`. Without `strict`, an invalid row takes no part in the fit.

    Attributes
    ----------
    frame
        The table, with the temporary columns of `groups.keys` and of `cells`.
    cells
        From each cell, such as tp, to the column of its effective count.
    """

    def __init__(
        self, frame: pl.LazyFrame, by: By, columns: Columns, percent: Percent, *, strict: bool
    ) -> None:
        schema = frame.collect_schema()
        prefix = temporary_prefix(schema)
        self.own_columns = schema.names()
        self.groups = Groups(frame, by)
        source, roles = find_roles(frame, columns)
        _refuse_earlier_priors(self.own_columns, roles)
        reader = RoleReader(
            schema=source.collect_schema(),
            roles=roles,
            percent=percent_roles(percent),
            strict=strict,
            wants_limits=True,
        )
        catalogue = Catalogue(reader)
        if not catalogue.has_true_negatives:
            raise PrevalenceError(
                "shrinking needs true negatives, and these counts have none: "
                "name their column with `columns={'tn': 'NAME'}`"
            )
        self.has_evidence = catalogue.has_evidence
        self.cells = {cell: f"{prefix}{cell}" for cell in COUNTS}
        counts = dict(zip(self.cells.values(), catalogue.for_each_row(counts_to_fit), strict=True))
        self.frame = with_terms(source.with_columns(self.groups.exprs), counts, prefix)

    def size(self, rate: Role) -> pl.Expr:
        """Return the effective number of people behind a rate. It is null if there are none."""
        hits, misses = CELLS_OF[rate]
        size = pl.col(self.cells[hits]) + pl.col(self.cells[misses])
        return pl.when(size.is_finite() & (size > 0)).then(size)


def _refuse_earlier_priors(names: Sequence[str], roles: Roles) -> None:
    """Raise if the table has priors, which new ones would overwrite or be confused with."""
    usual = Roles(names)
    earlier = [roles[prior] or usual[prior] for prior in PRIOR_OF.values()]
    if any(earlier):
        raise PrevalenceError(
            f"the table is shrunk already: use it as it is, or drop "
            f"{listing(filter(None, earlier))} to fit new priors"
        )


@dataclass(frozen=True)
class FittedPriors:
    """The priors of each group. `fit_priors` makes them, and they can be sent to a worker."""

    keys: pl.DataFrame  # a row for each group; without `by`, it has no columns
    priors: pl.DataFrame  # the same rows, with a column for each cell

    def add_to(self, table: TableToShrink) -> pl.LazyFrame:
        """Return a table with its four columns of priors. A rate without evidence gets none."""
        if not table.has_evidence:  # it is a file of bare rates, among others that have counts
            return table.frame.select(map(column, table.own_columns))
        names = {cell: f"{name}_prior" for cell, name in table.cells.items()}
        priors = self.priors.select(pl.col(cell).alias(name) for cell, name in names.items())
        keys = table.groups.keys
        if keys:
            # Files that were fitted together may hold one key in different types.
            typed = zip(keys, self.keys.dtypes, strict=True)
            frame = table.frame.with_columns(pl.col(key).cast(dtype) for key, dtype in typed)
            lookup = priors.hstack(
                self.keys.rename(dict(zip(self.keys.columns, keys, strict=True)))
            )
            frame = frame.join(
                lookup.lazy(), on=keys, how="left", nulls_equal=True, maintain_order="left"
            )
        else:
            frame = table.frame.with_columns(
                pl.lit(prior.first(), pl.Float64).alias(prior.name) for prior in priors
            )
        added = {}
        for rate, cells in CELLS_OF.items():
            for cell in cells:
                added[str(PRIOR_OF[cell])] = pl.when(table.size(rate) > 0).then(names[cell])
        return frame.select(
            *map(column, table.own_columns), *(added[name].alias(name) for name in _PRIOR_COLUMNS)
        )


def fit_priors(tables: Sequence[TableToShrink]) -> FittedPriors:
    """Read the tables through, and fit one prior for each rate to each group of all their rows."""
    if not any(table.has_evidence for table in tables):
        raise PrevalenceError(
            "shrinking needs counts, or limits such as sens_lower: rates alone do not say how "
            "much of a test's result may be luck"
        )
    groups = tables[0].groups
    rows = stack([_under_plain_names(table, groups.keys) for table in tables])
    keys = groups.keys or ["everything"]
    if not groups.keys:
        rows = rows.with_columns(everything=pl.lit(0))
    tallies = _tallies(rows, keys)
    found = tallies["sensitivity size"].select(keys).unique().sort(keys, nulls_last=True)
    numbered = found.with_row_index("group")
    check_spellings(groups.named(found.lazy()).collect(), groups.names)

    priors = found.select(pl.repeat(None, pl.len(), dtype=pl.Float64).alias(c) for c in COUNTS)
    for rate in RATES:
        of_rate = []
        for part in ("hits", "misses", "size"):
            tally = tallies[f"{rate} {part}"].drop_nulls("value")
            # Sorting by value too makes the sums, and so the priors, the same on every run.
            of_rate.append(tally.join(numbered, on=keys, nulls_equal=True).sort("group", "value"))
        fitted = _fit_rate(*of_rate)
        for cell, shape in zip(CELLS_OF[rate], ("alpha", "beta"), strict=True):
            filled = priors[cell].scatter(fitted["group"], fitted[shape])
            priors = priors.with_columns(filled)
        _warn_of_unfitted(rate, fitted.join(numbered, on="group"), groups)
    _warn_of_rows_without_evidence(tallies)
    warn_of_duds(rows, keys, groups)
    return FittedPriors(found.select(groups.keys), priors)


def _under_plain_names(table: TableToShrink, keys: Sequence[str]) -> pl.LazyFrame:
    """Return a table's groups under the names in `keys`, and each rate's hits, misses and size."""
    selected = [pl.col(own).alias(key) for own, key in zip(table.groups.keys, keys, strict=True)]
    for rate, (hits, misses) in CELLS_OF.items():
        size = table.size(rate)
        selected.append(pl.when(size > 0).then(table.cells[hits]).alias(f"{rate} hits"))
        selected.append(pl.when(size > 0).then(table.cells[misses]).alias(f"{rate} misses"))
        selected.append(size.alias(f"{rate} size"))
    return table.frame.select(selected)


def _tallies(rows: pl.LazyFrame, keys: Sequence[str]) -> dict[str, pl.DataFrame]:
    """Summarise each column that is no key as a few values, each with a number of `rows`.

    The fit computes a smooth function of every value many times. So the values of a group are put
    into narrow bins, and each bin is replaced by at most two values with its mean and variance.
    """
    queries = {}
    for name in rows.drop(keys).collect_schema():
        value = pl.col(name)
        queries[name] = rows.group_by(*keys, _bin_number(value).alias("bin")).agg(
            mean=value.mean(), mean_square=(value * value).mean(), rows=pl.len()
        )
    with as_prevalence_errors():
        bins = pl.collect_all(queries.values(), engine="streaming")
    return {name: _as_two_values(each) for name, each in zip(queries, bins, strict=True)}


def _bin_number(count: pl.Expr) -> pl.Expr:
    """Return a count's bin. Bins are narrowest near 0, where the log-likelihood bends most.

    A bin is about 2 wide at a count of 16, and 28 wide at 1,000. Replacing it by two values moves
    a row's log-likelihood by less than 0.001.
    """
    return (2 * count.sqrt() + 4 * count.log()).floor()


def _as_two_values(bins: pl.DataFrame) -> pl.DataFrame:
    """Put half of each bin's `rows` one standard deviation below its mean, and half above."""
    mean = pl.col("mean")
    variance = pl.col("mean_square") - mean * mean
    is_spread = (variance > ROUNDING * pl.col("mean_square")).fill_null(False)
    halves = bins.filter(is_spread).with_columns(pl.col("rows") / 2)
    parts = [
        bins.filter(~is_spread).with_columns(pl.col("rows").cast(pl.Float64), value=mean),
        halves.with_columns(value=mean - variance.sqrt()),
        halves.with_columns(value=mean + variance.sqrt()),
    ]
    return pl.concat(parts).drop("bin", "mean", "mean_square")


def _fit_rate(hits: pl.DataFrame, misses: pl.DataFrame, sizes: pl.DataFrame) -> pl.DataFrame:
    """Return the `rows`, `alpha` and `beta` of each `group` that has evidence about a rate."""
    from polars_prevalence._numerics import beta_binomial

    def as_arrays(tally: pl.DataFrame) -> beta_binomial.Tally:
        lengths = tally["group"].rle().struct.field("len").cast(pl.Int64)
        return beta_binomial.Tally(
            lengths.to_numpy(), tally["value"].to_numpy(), tally["rows"].to_numpy()
        )

    samples = beta_binomial.Samples(as_arrays(hits), as_arrays(misses), as_arrays(sizes))
    alpha, beta = beta_binomial.fit_priors(samples, pl.thread_pool_size())
    counted = sizes.group_by("group", maintain_order=True).agg(pl.col("rows").sum())
    return counted.with_columns(
        alpha=pl.Series(alpha, nan_to_null=True), beta=pl.Series(beta, nan_to_null=True)
    )


def _warn_of_unfitted(rate: Role, fitted: pl.DataFrame, groups: Groups) -> None:
    """Warn of the groups in which a rate has evidence, but got no prior."""
    unfitted = fitted.filter(pl.col("alpha").is_null()).sort("group")
    reasons = {
        "one row has no others to be compared with": pl.col("rows") == 1,
        "no prior could be fitted, as when no test makes an error or the tests have nothing in "
        "common": pl.col("rows") > 1,
    }
    for reason, applies in reasons.items():
        affected = unfitted.filter(applies)
        if affected.is_empty():
            continue
        place = ""
        if groups.keys:
            place = f" in {listing(affected.select(groups.label).to_series(), 5)}"
        warn(f"the {rate} is left as it is{place}: {reason}")


def _warn_of_rows_without_evidence(tallies: dict[str, pl.DataFrame]) -> None:
    """Warn of the rows whose rates cannot be shrunk, because nothing says how sure they are."""
    lacking = []
    for rate in RATES:
        rows = int(tallies[f"{rate} size"].filter(pl.col("value").is_null())["rows"].sum())
        if rows:
            lacking.append(f"the {rate} of {rows_text(rows)}")
    if lacking:
        warn(f"left as they are, for want of counts or usable limits: {' and '.join(lacking)}")
