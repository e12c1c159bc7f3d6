"""`shrink`: correct a table of tests for the luck of its best and worst rows."""

from __future__ import annotations

import polars as pl

from polars_prevalence._catalogues.fitted_priors import TableToShrink, fit_priors
from polars_prevalence._tables.frames import Table, collect, to_polars
from polars_prevalence._tables.groups import By
from polars_prevalence._tables.query_errors import as_prevalence_errors
from polars_prevalence._tables.roles import Columns, Percent


def shrink(
    tests: Table,
    *,
    by: By = None,
    columns: Columns = None,
    percent: Percent = None,
    strict: bool = True,
) -> pl.DataFrame:
    """Add priors that pull each test's rates towards those of the others: small studies most.

    The best rows of a ranking are partly the luckiest, so their estimates and limits are too good.
    This fits a beta prior to each rate, and adds it as ``tp_prior``, ``fn_prior``, ``fp_prior`` and
    ``tn_prior``. `score`, `undominated`, `best_algorithms`, `summary_of_findings`, the charts and
    the report then add those to each row's evidence about its two rates. Every other column stays
    as it is, and so does a row's own prevalence.

    Weighted counts, published limits and results of `pool` count at their effective sample size. A
    rate gets no prior, with a warning, if its row has no counts or usable limits, if it is alone in
    its group, or if the group's fit fails. A cluster of very poor tests gets priors of its own, so
    that it does not weaken the shrinking of the others.

    Parameters
    ----------
    tests
        A table of tests, as for `score`. The fit reads every row, so a LazyFrame is collected.
    by
        The columns whose groups each get their own priors. The rows of a group must be comparable
        before their results are seen: keep apart tests for different conditions.
    columns, percent
        As in `score`.
    strict
        If false, a row with an invalid value is no error. It takes no part in the fit.

    Notes
    -----
    A shrunk sensitivity is ``(tp + tp_prior) / (tp + tp_prior + fn + fn_prior)``. Without a
    prevalence, the PPV is what the shrunk rates give at the study's own, and so is no longer
    ``tp / (tp + fp)``. `chi_square`, `pool`, `counts` and `rates` ignore the priors.

    A table that has priors already is refused: drop the four columns to fit new ones. So is one
    without true negatives, or with only bare rates. A fit fails if no test makes an error, or if
    the tests differ so much that the prior would amount to under 0.01 people.

    Examples
    --------
    >>> tests = pl.DataFrame({"tp": [30, 26, 27, 85], "fn": [0, 4, 3, 15], "fp": [0, 3, 2, 9]})
    >>> shrunk = pp.shrink(tests.with_columns(tn=pl.Series([80, 77, 78, 291])))
    >>> pp.score(shrunk, "ppv", prevalence=0.01)["ppv"].round(2).to_list()
    [0.51, 0.2, 0.25, 0.22]
    """
    frame = to_polars(tests)
    with as_prevalence_errors(may_read_files=isinstance(frame, pl.LazyFrame)):
        if isinstance(frame, pl.LazyFrame):
            frame = collect(frame)
        table = TableToShrink(frame.lazy(), by, columns, percent, strict=strict)
        return collect(fit_priors([table]).add_to(table), in_memory=True)
