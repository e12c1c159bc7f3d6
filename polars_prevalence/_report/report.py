"""`report`: one web page on which readers rank, judge and compare tests.

`score` gives each test's rates and likelihood ratios, with their confidence intervals. From those,
the page's scripts compute the figures at any prevalence by Bayes' rule. A browser test checks that
they equal `score`'s.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from polars_prevalence._catalogues.named_tests import Naming, read_tests
from polars_prevalence._catalogues.shrink import shrink as shrink_tests
from polars_prevalence._errors import ArgumentTypeError, OptionError, percent_text
from polars_prevalence._files.storage.addresses import Location, locate
from polars_prevalence._files.storage.inputs import PathLike
from polars_prevalence._files.storage.storage_options import StorageOptions, StorageSettings
from polars_prevalence._files.write.objects import uploading
from polars_prevalence._files.write.targets import atomically
from polars_prevalence._files.write.writing import check_output
from polars_prevalence._graph.checks import TARGET
from polars_prevalence._graph.inputs import check_flags, read_number
from polars_prevalence._limits.methods import METHODS, Method
from polars_prevalence._numerics.bivariate import Model
from polars_prevalence._report import contents
from polars_prevalence._report.evidence import count_not_shrunk, describe_evidence
from polars_prevalence._report.review import pool_for_report
from polars_prevalence._studies.options import At, PoolOptions, Quantile, Variances
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import Table, as_list
from polars_prevalence._tables.groups import By
from polars_prevalence._tables.roles import Columns, Percent, percent_roles, read_columns
from polars_prevalence._version import __version__

# From this many tests on, the page warns that the top of a ranking is partly luck.
_MANY_TESTS = 20


def report(
    frame: Table,
    path: PathLike,
    *,
    label: Naming = None,
    show: str | Sequence[str] | None = None,
    by: By = None,
    covariate: Column | None = None,
    study: Column | None = None,
    at: At = None,
    variances: Variances = PoolOptions.variances,
    model: Model = PoolOptions.model,
    quantile: Quantile = PoolOptions.quantile,
    shrink: bool = False,
    shrink_by: By = None,
    prevalence: float = 0.01,
    target: float = 0.8,
    confidence: float = 0.95,
    method: Method | None = None,
    title: str = "What these tests are worth where they will be used",
    notes: Sequence[str] = (),
    columns: Columns = None,
    percent: Percent = None,
    strict: bool = True,
    storage_options: StorageOptions | None = None,
) -> None:
    """Write one self-contained HTML page that ranks, judges and compares a table of tests.

    Readers set their own prevalence and target on the page. They can search it, compare a
    shortlist, put two tests in series, and print or download the result. If the table has more than
    10,000 tests, the page keeps the best and says so.

    Parameters
    ----------
    path
        A local path, or an ``s3://``, ``gs://`` or ``az://`` address.
    label
        The column, or the columns, that name the rows. By default, the likeliest column of text.
    show
        The other columns to publish, which describe the tests. By default, all of them.
    by, covariate
        With either, the rows are studies. They are pooled as in `pool`, and the page adds the
        summary of findings, any comparison, and the forest plots. That needs the ``plot`` extra.
    study, at, variances, model, quantile
        As in `pool`.
    shrink, shrink_by
        Correct for the luck of the best tests with `pp.shrink`. `shrink_by` is its `by`, and
        implies `shrink`. Studies are pooled first. A table that is already shrunk needs neither.
    prevalence
        The prevalence at which the page opens, as a fraction.
    target
        The PPV against which the page judges the tests when it opens.
    method
        The method for the confidence intervals of PPV and NPV: any that `score` takes for them at
        a given prevalence.
    notes
        Remarks on the data, for the foot of the page. The command passes on the doubts that
        reading the files raised.
    confidence, columns, percent, strict
        As in `score`.
    storage_options
        As in `score_files`.
    """
    prevalence = read_number(prevalence, "prevalence", TARGET)
    target = read_number(target, "target", TARGET)
    percent = percent_roles(percent)
    check_flags(shrink=shrink)
    contents.check_method(method)
    notes = as_list(notes)
    _require_text("title", [title])
    _require_text("notes", notes)
    options = PoolOptions.among(locals())
    output = _checked_output(path, storage_options)

    review = None
    if as_list(by) or covariate is not None:
        review = pool_for_report(frame, by, label, columns, options)
        _check_shrink_by(shrink_by, review.pooled.columns)
        # From here on the tests are the pooled rows, which have columns and units of their own.
        frame = review.pooled
        label = review.labels
        columns = None
        percent = False
        notes += review.notes
    else:
        _refuse_pooling_options(options)

    roles = {**read_columns(columns), "prevalence": None}  # the reader sets the prevalence
    if shrink or as_list(shrink_by):
        frame = shrink_tests(frame, by=shrink_by, columns=roles, percent=percent)
    shown = None if show is None else as_list(show)
    all_tests = read_tests(frame, label, roles, percent, strict=strict, show=shown)
    total = all_tests.size()
    tests = contents.best_tests(all_tests, options.confidence, method)
    data = contents.page_data(tests, options.confidence, method)

    _write_page(
        output,
        title=title,
        level=percent_text(options.confidence),
        method=method,
        rate_method=contents.rate_method_title(method),
        caution=METHODS[method].caution if method else None,
        total=total,
        evidence=describe_evidence(tests),
        shrunk_note=tests.shrunk_note,
        not_shrunk=count_not_shrunk(tests),
        is_flattered=total >= _MANY_TESTS and not tests.is_shrunk,
        review=review,
        notes=notes,
        data={**data, "prevalence": prevalence, "target": target},
    )


def _require_text(name: str, values: Sequence[object]) -> None:
    """Raise unless all the values of an argument are text."""
    for value in values:
        if not isinstance(value, str):
            raise ArgumentTypeError(f"`{name}=` must be text, got {value!r}")


def _check_shrink_by(shrink_by: By, pooled_columns: list[str]) -> None:
    """Raise if `shrink_by` names a column that pooling the studies has left behind."""
    for name in as_list(shrink_by):
        if isinstance(name, str) and name not in pooled_columns:
            raise OptionError(
                f"studies are pooled before they are shrunk, and the pooled tests have no column "
                f"{name!r}: give it in `by=` as well as in `shrink_by=`"
            )


def _refuse_pooling_options(options: PoolOptions) -> None:
    """Raise if an option of `pool` was given although nothing is to be pooled."""
    for name in ("study", "model", "quantile"):
        value = getattr(options, name)
        if isinstance(value, pl.Expr) or value != getattr(PoolOptions, name):
            raise OptionError(
                f"`{name}=` is for pooling studies: name the column of tests with `by=` or "
                "`covariate=`"
            )


def _checked_output(path: PathLike, storage_options: StorageOptions | None) -> Location:
    """Return where the page goes, having checked that it can be written there."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"`path` must be a path such as 'report.html', got {path!r}")
    output = locate(path, StorageSettings(storage_options))
    check_output(output, ())
    return output


def _write_page(output: Location, **values: Any) -> None:
    """Write the page, whole or not at all. The values are the variables of its templates."""
    html = _render(values)
    writing = atomically(output) if isinstance(output, Path) else uploading(output)
    with writing as temporary_path:
        temporary_path.write_text(html, encoding="utf-8")


def _render(values: dict[str, Any]) -> str:
    """Return the page's HTML. Every value is escaped, so a user's text stays text."""
    import jinja2

    folders = [Path(__file__).parent / name for name in ("templates", "scripts")]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.get_template("page.html").render(version=__version__, **values)
