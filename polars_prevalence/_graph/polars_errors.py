"""Everything that reads the text of a Polars error, or the printed form of an expression.

Polars promises neither, so they are read only here. `tests/graph/test_polars_errors.py` fails when
Polars changes its wording, and names the function to mend.
"""

from __future__ import annotations

import re

import polars as pl

# It starts each message of ours, so that the message can be found among Polars' own words.
_MARK = "polars_prevalence: "

# A failed cast lists the values that failed. The first ends at the next one, an ellipsis or "]".
_FIRST_FAILED_VALUE = re.compile(rf'values: \["{_MARK}(.*?)"(?:, "{_MARK}|, … |\])', re.DOTALL)
_SHOWS_FAILED_VALUES = re.compile(r'values: \["')
# Display settings can hide the values. Polars then still quotes the expression, which has the rule.
_RULE_IN_EXPRESSION = re.compile(
    rf'conversion from `str` to `f64` failed.*?"{_MARK}(.*?)"[.,)]', re.DOTALL
)
_WRAPPED_ERROR = re.compile(r"exception: (?:InvalidValue|Prevalence)Error: (.*)")
_FIELD_OR_ELEMENT = re.compile(r"\bfield\(|\belement\(\)")
_SUM_OF_ROWS = re.compile(r"\.(?:\w+_r?)?(?:sum|mean)(?:_by)?\(")


def fail_where(bad: pl.Expr, rule: str, *particulars: pl.Expr) -> pl.Expr:
    """An expression that raises if `bad` is true in any row, and is otherwise null.

    The message is the rule, followed by the particulars of the row. `failed_check_message` takes
    it back out of the error.

    Polars has no assertion, but a strict cast of text to a number raises and quotes the text. The
    cast must stay outside the `then`, or it raises on valid data in `agg` and `over`.
    """
    text = pl.concat_str(pl.lit(_MARK + rule), *particulars, ignore_nulls=True)
    return pl.when(bad).then(text).cast(pl.Float64)


def fail_showing(
    bad: pl.Expr, rule: str, before: pl.Expr, value: pl.Expr, *after: pl.Expr
) -> pl.Expr:
    """`fail_where` for a check of every row, whose message shows a value between some texts.

    In `agg` and `over`, Polars computes a `then` for all the rows. This writes a message only for
    those that are bad, which is six times as quick. No part of it may be null in those. Nor may one
    be computed from constants alone, since Polars 1 can then lose its length.
    """
    parts = [pl.lit(_MARK + rule), before, pl.when(bad).then(value).cast(pl.String), *after]
    return pl.format("{}" * len(parts), *parts).cast(pl.Float64)


def failed_check_message(error: BaseException) -> str | None:
    """The message that `fail_where` raised, or None if the error has another cause."""
    # The larger expression may hold a check of ours, although a caller's own cast in it failed.
    text, _, _ = str(error).partition("while evaluating this larger expression")
    found = _FIRST_FAILED_VALUE.search(text)
    if found is None and not _SHOWS_FAILED_VALUES.search(text):
        found = _RULE_IN_EXPRESSION.search(text)
    return found[1] if found else None


def wrapped_error_message(error: BaseException) -> str | None:
    """The message of a `PrevalenceError` that Polars has wrapped in an error of its own, or None.

    Polars does that to an error from a Python source of rows, such as our file readers.
    """
    found = _WRAPPED_ERROR.search(str(error))
    return found[1] if found else None


def failed_write_reason(error: BaseException) -> str | None:
    """Why the system refused a write, if the error is Polars' report of that; otherwise None.

    Polars reports a full disk under a Parquet file as a `ComputeError`, and not an `OSError`.
    """
    _, _, reason = str(error).partition("underlying IO error: ")
    return reason or None


def is_broken_pipe(error: BaseException) -> bool:
    """Whether a write failed because its reader had gone. Polars says so only in words."""
    return "Broken pipe" in str(error)


def without_query_plan(error: BaseException) -> str:
    """An error's message, less the plan or expression that Polars appends after a blank line."""
    message, _, _ = str(error).partition("\n\n")
    return message


def adds_up_rows(value: pl.Expr) -> bool:
    """Whether the expression takes a sum or a mean over rows, be it rolling or cumulative."""
    return _SUM_OF_ROWS.search(str(value)) is not None


def hides_its_type(value: pl.Expr) -> bool:
    """Whether the expression uses `pl.field` or `pl.element`, for which `pl.dtype_of` fails."""
    if value.meta.is_column():
        return False
    return _FIELD_OR_ELEMENT.search(str(value)) is not None
