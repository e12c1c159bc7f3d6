"""`report`: one page that works offline.

`score` gives each test's rates and likelihood ratios, with their limits. The page's script takes
those to any prevalence by Bayes' rule, and a browser test holds its numbers to `score`'s.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from polars_prevalence._catalogues.named_tests import Naming, read_tests
from polars_prevalence._errors import OptionError, percent_text
from polars_prevalence._graph.checks import TARGET
from polars_prevalence._graph.inputs import read_confidence, read_number
from polars_prevalence._report import contents
from polars_prevalence._storage.inputs import PathLike
from polars_prevalence._studies.pool import pool
from polars_prevalence._tables.frames import Table, as_list
from polars_prevalence._tables.roles import Columns, Percent
from polars_prevalence._version import __version__
from polars_prevalence._write.targets import atomically, check_target


def report(
    frame: Table,
    path: PathLike,
    *,
    label: Naming = None,
    by: str | Sequence[str] | None = None,
    prevalence: float = 0.01,
    target: float = 0.8,
    confidence: float = 0.95,
    method: Literal["log", "bounds", "mover"] | None = None,
    title: str = "What these tests are worth where they will be used",
    notes: Sequence[str] = (),
    columns: Columns = None,
    percent: Percent = False,
    strict: bool = True,
) -> None:
    """Write one self-contained HTML page that ranks, judges and compares a table of tests.

    Of more than 10,000 tests it keeps the best, and says so.

    Parameters
    ----------
    label
        The column, or the columns, that name the rows. By default, the likeliest column of text.
    by
        The rows are studies: `pool` them by these columns, and add each test's forest plot and the
        summary of findings. That needs the ``plot`` extra.
    prevalence
        Where the page opens.
    target
        The PPV that verdicts are against at first.
    notes
        Remarks on the source, for the foot of the page. The command gives those from reading it.
    confidence, method, columns, percent, strict
        As in `score`. The method is for the limits of PPV and NPV.
    """
    prevalence = read_number(prevalence, "prevalence", TARGET)
    target = read_number(target, "target", TARGET)
    if method not in (None, "log", "bounds", "mover"):
        raise OptionError(f"`method=` must be log, bounds or mover for a report, got {method!r}")
    confidence, path, by, forests = read_confidence(confidence), Path(path), as_list(by), []
    check_target(path, ())
    if by:
        studies, frame = frame, pool(frame, by=by, columns=columns, confidence=confidence)
        with warnings.catch_warnings(action="ignore"):  # it pools again
            forests = contents.forests(studies, by, label, columns, confidence)
        label, columns, percent = by, None, False
    tests = read_tests(
        frame, label, {**(columns or {}), "prevalence": None}, percent, strict=strict
    )
    data = contents.page_data(contents.best(tests, confidence, method), confidence, method)
    page = _render(
        title=title,
        level=percent_text(confidence),
        method=method,
        total=tests.size(),
        pooled=bool(tests.columns["logit_covariance"]),
        published=not tests.columns["logit_covariance"]
        and bool(tests.columns["sensitivity_lower"]),
        forests=forests,
        notes=as_list(notes),
        data={**data, "prevalence": prevalence, "target": target},
    )
    with atomically(path) as built:
        built.write_text(page, encoding="utf-8")


def _render(**values: Any) -> str:
    import jinja2

    folders = [Path(__file__).parent / name for name in ("templates", "scripts")]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.get_template("page.html").render(version=__version__, **values)
