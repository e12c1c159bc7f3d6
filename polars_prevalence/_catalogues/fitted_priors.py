"""Fit priors to the groups of one or several tables of tests, and add them as columns.

One beta distribution cannot describe two clusters. Beside a cluster of very poor tests, or *duds*,
it becomes so wide that the good tests are hardly shrunk, and the best of them keeps its luck. So
the duds of a group get a prior of their own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_prevalence._errors import PrevalenceError, listing, rows_text, warn
from polars_prevalence._evidence.catalogue import Catalogue
from polars_prevalence._evidence.priors import counts_to_fit
from polars_prevalence._evidence.role_reader import open_table
from polars_prevalence._graph.backends import with_terms
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._tables.frames import collect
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
)
from polars_prevalence._tables.stacking import stack

_PRIOR_COLUMNS = [str(PRIOR_OF[cell]) for cell in (Role.TP, Role.FN, Role.FP, Role.TN)]

_DUD_ODDS_RATIO = 4  # a dud's odds of an error are over this many times the median test's
_STANDARD_ERRORS = 2  # by which a clear dud is past that
_FENCE = 4  # gaps between the median and the lower quartile: Tukey's fence, if symmetric
_FEWEST_DUDS = 2
# Smaller shares of a group are only the tail of a wide spread.
_LEAST_SHARE = {"clear": 0.05, "outlying": 0.01}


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
        self.prefix = prefix = temporary_prefix(schema)
        self.own_columns = schema.names()
        self.groups = Groups(frame, by)
        source, reader = open_table(frame, columns, percent, strict=strict, wants_limits=True)
        if earlier := earlier_priors(self.own_columns, reader.roles):
            raise PrevalenceError(
                f"the table is shrunk already: use it as it is, or drop {listing(earlier)} to fit "
                "new priors"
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


def earlier_priors(names: Sequence[str], roles: Roles) -> list[str]:
    """Return a table's columns of priors, which new ones would overwrite or be confused with."""
    usual = Roles(names)
    found = (roles[prior] or usual[prior] for prior in PRIOR_OF.values())
    return [name for name in found if name]


@dataclass(frozen=True)
class FittedPriors:
    """The priors of each group. `fit_priors` makes them, and they can be sent to a worker.

    Attributes
    ----------
    keys
        A row for each group. Without `by`, it has no columns.
    priors
        The same rows, with a column for each cell. If any group has duds in a rate, there are also
        "<cell> of duds" for its two cells, and "<rate> cut_off", as in `_is_dud`.
    """

    keys: pl.DataFrame
    priors: pl.DataFrame

    def add_to(self, table: TableToShrink) -> pl.LazyFrame:
        """Return a table with its four columns of priors. A rate without evidence gets none."""
        if not table.has_evidence:  # it is a file of bare rates, among others that have counts
            return table.frame.select(map(column, table.own_columns))
        names = {name: f"{table.prefix}prior {name}" for name in self.priors.columns}
        priors = self.priors.rename(names)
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
            hits, misses = (pl.col(table.cells[cell]) for cell in cells)
            for cell in cells:
                prior = pl.col(names[cell])
                if f"{rate} cut_off" in names:
                    is_dud = _is_dud(hits, misses, pl.col(names[f"{rate} cut_off"]))
                    prior = pl.when(is_dud).then(names[f"{cell} of duds"]).otherwise(prior)
                added[str(PRIOR_OF[cell])] = pl.when(table.size(rate) > 0).then(prior)
        return frame.select(
            *map(column, table.own_columns), *(added[name].alias(name) for name in _PRIOR_COLUMNS)
        )


def fit_priors(tables: Sequence[TableToShrink], *, for_search: bool = False) -> FittedPriors:
    """Read the tables through, and fit priors for each rate to each group of all their rows.

    A search checks its own rows and groups, so `for_search` warns only of a fit that fails.
    """
    if not any(table.has_evidence for table in tables):
        raise PrevalenceError(
            "shrinking needs counts, or limits such as sens_lower: rates alone do not say how "
            "much of a test's result may be luck"
        )
    groups = tables[0].groups
    keys = groups.keys or ["everything"]
    priors = []
    without_evidence = {}
    for rate in RATES:
        with as_prevalence_errors():
            rows = collect(stack([_counts(table, rate, keys) for table in tables]))
        found = _groups_with_cut_offs(rows, keys)
        fitted = _fit_rate(*_tallies(rows, found, keys))
        priors += _prior_columns(rate, fitted, found["cut_off"])
        if for_search:
            fitted = fitted.filter(pl.col("rows") > 1)
        _warn_of_unfitted(rate, fitted.hstack(found[fitted["part"] // 2].select(keys)), groups)
        without_evidence[rate] = rows["hits"].null_count()
    if not for_search:
        check_spellings(groups.named(found.lazy().select(keys)).collect(), groups.names)
        _warn_of_rows_without_evidence(without_evidence)
    return FittedPriors(found.select(groups.keys), pl.DataFrame(priors))


def _counts(table: TableToShrink, rate: Role, keys: Sequence[str]) -> pl.LazyFrame:
    """Return a table's groups under the names in `keys`, and a rate's `hits` and `misses`."""
    own_keys = [pl.col(key) for key in table.groups.keys] or [pl.lit(0)]
    hits, misses = (
        pl.when(table.size(rate) > 0).then(table.cells[cell]) for cell in CELLS_OF[rate]
    )
    return table.frame.select(**dict(zip(keys, own_keys, strict=True)), hits=hits, misses=misses)


def _is_dud(hits: pl.Expr, misses: pl.Expr, cut_off: pl.Expr) -> pl.Expr:
    """Return whether a row's odds of a hit are under a cut-off, which is null without duds."""
    return (hits < cut_off * misses).fill_null(False)


def _groups_with_cut_offs(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Return each group's keys, in order, with a `cut_off` if it has a cluster of duds.

    A cluster is a fair share of clear duds, or a few that lie far outside the group's spread.
    """
    hits = pl.col("hits")
    misses = pl.col("misses")
    # Half a person keeps the odds finite for a test without an error.
    odds = (hits + 0.5) / (misses + 0.5)
    log_error = (1 / (hits + 0.5) + 1 / (misses + 0.5)).sqrt()
    highest_odds = odds * (_STANDARD_ERRORS * log_error).exp()

    # Only a test that errs can be a dud.
    with_odds = rows.lazy().with_columns(
        odds=odds, errs=misses > 0, highest_odds=pl.when(misses > 0).then(highest_odds)
    )
    # The median is slow, so it is computed once, as a column.
    median = pl.col("median")
    cut_off = median / _DUD_ODDS_RATIO
    with_medians = with_odds.with_columns(median=pl.median("odds").over(keys))
    marked = with_medians.with_columns(
        is_clear=pl.col("highest_odds") < cut_off,
        is_other_that_errs=pl.col("errs") & ~_is_dud(hits, misses, cut_off),
    )
    quartile = pl.col("odds").quantile(0.25, "linear")
    fence = median.first() * (quartile / median.first()) ** _FENCE
    groups = marked.group_by(keys).agg(
        cut_off=median.first() / _DUD_ODDS_RATIO,
        tests=hits.count(),
        clear=pl.sum("is_clear"),
        outlying=(pl.col("highest_odds").filter("is_clear") < fence).sum(),
        others_that_err=pl.sum("is_other_that_errs"),
    )
    clear, outlying = (
        pl.col(duds) >= pl.max_horizontal(_FEWEST_DUDS, share * pl.col("tests"))
        for duds, share in _LEAST_SHARE.items()
    )
    # Unless one of the other tests errs, no prior can be fitted to them alone.
    has_cluster = (clear | outlying) & (pl.col("others_that_err") > 0)
    judged = groups.select(*keys, pl.when(has_cluster).then("cut_off"))
    return collect(judged.sort(keys, nulls_last=True), in_memory=True)


def _prior_columns(rate: Role, fitted: pl.DataFrame, cut_offs: pl.Series) -> list[pl.Series]:
    """Return one rate's columns of `FittedPriors.priors`."""
    has_duds = cut_offs.is_not_null().any()
    columns = [cut_offs.alias(f"{rate} cut_off")] if has_duds else []
    for cell, shape in zip(CELLS_OF[rate], ("alpha", "beta"), strict=True):
        of_parts = cut_offs.clear(2 * len(cut_offs)).scatter(fitted["part"], fitted[shape])
        columns.append(of_parts.gather_every(2).alias(cell))
        if has_duds:
            columns.append(of_parts.gather_every(2, offset=1).alias(f"{cell} of duds"))
    return columns


def _tallies(rows: pl.DataFrame, groups: pl.DataFrame, keys: Sequence[str]) -> list[pl.DataFrame]:
    """Summarise the hits, the misses and the sizes of each `part` as a few values with `rows`.

    Each part gets a prior. Group n has the part 2n + 1 for its duds, and 2n for its other rows.

    The fit computes a smooth function of every value many times. So the values of a part are put
    into narrow bins, and each bin is replaced by at most two values with its mean and variance.
    """
    hits = pl.col("hits")
    misses = pl.col("misses")
    usable = rows.lazy().drop_nulls("hits")
    binned_by = list(keys)
    part = 2 * pl.col("group")
    if groups["cut_off"].is_not_null().any():
        usable = usable.join(groups.lazy(), on=keys, nulls_equal=True)
        usable = usable.with_columns(is_dud=_is_dud(hits, misses, pl.col("cut_off")))
        binned_by.append("is_dud")
        part += pl.col("is_dud")
    numbered = groups.lazy().select(keys).with_row_index("group")
    queries = [
        usable.group_by(*binned_by, _bin_number(value).alias("bin"))
        .agg(mean=value.mean(), mean_square=(value * value).mean(), rows=pl.len())
        .join(numbered, on=keys, nulls_equal=True)
        .select("mean", "mean_square", "rows", part=part)
        for value in (hits, misses, hits + misses)
    ]
    # Sorting by value too makes the sums, and so the priors, the same on every run.
    return [
        _as_two_values(bins).sort("part", "value")
        for bins in pl.collect_all(queries, engine="streaming")
    ]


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
    return pl.concat(parts).drop("mean", "mean_square")


def _fit_rate(hits: pl.DataFrame, misses: pl.DataFrame, sizes: pl.DataFrame) -> pl.DataFrame:
    """Return the number of `rows`, the `alpha` and the `beta` of each `part` that has rows."""
    from polars_prevalence._numerics import beta_binomial

    def as_arrays(tally: pl.DataFrame) -> beta_binomial.Tally:
        lengths = tally["part"].rle().struct.field("len").cast(pl.Int64)
        return beta_binomial.Tally(
            lengths.to_numpy(), tally["value"].to_numpy(), tally["rows"].to_numpy()
        )

    samples = beta_binomial.Samples(as_arrays(hits), as_arrays(misses), as_arrays(sizes))
    alpha, beta = beta_binomial.fit_priors(samples, pl.thread_pool_size())
    counted = sizes.group_by("part", maintain_order=True).agg(pl.col("rows").sum())
    return counted.with_columns(
        alpha=pl.Series(alpha, nan_to_null=True), beta=pl.Series(beta, nan_to_null=True)
    )


def _warn_of_unfitted(rate: Role, fitted: pl.DataFrame, groups: Groups) -> None:
    """Warn of the groups in which a rate has evidence, but got no prior."""
    unfitted = fitted.filter(pl.col("alpha").is_null())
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
            labels = affected.select(groups.label).to_series().unique(maintain_order=True)
            place = f" in {listing(labels, 5)}"
        warn(f"the {rate} is left as it is{place}: {reason}")


def _warn_of_rows_without_evidence(rows: Mapping[Role, int]) -> None:
    """Warn of the rows whose rates cannot be shrunk, because nothing says how sure they are."""
    lacking = [f"the {rate} of {rows_text(number)}" for rate, number in rows.items() if number]
    if lacking:
        warn(f"left as they are, for want of counts or usable limits: {' and '.join(lacking)}")
