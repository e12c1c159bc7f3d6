"""Turn the errors that Polars raises for a caller's mistake into this package's errors.

Each new error is still one of Polars' own, so `except pl.exceptions.PolarsError` catches it too.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from polars_prevalence._errors import InvalidValueError, PrevalenceError
from polars_prevalence._graph.polars_errors import failed_check_message


class MissingColumnError(PrevalenceError, pl.exceptions.ColumnNotFoundError):
    """A name or an expression that refers to a column that the frame lacks."""


class ExpressionError(PrevalenceError, pl.exceptions.PolarsError):
    """An expression that does not fit the frame, such as one that gives too few rows."""


_MISFITS = (
    pl.exceptions.DuplicateError,
    pl.exceptions.SchemaError,
    pl.exceptions.SchemaFieldNotFoundError,
    pl.exceptions.ShapeError,
    pl.exceptions.StructFieldNotFoundError,
)


@contextmanager
def as_prevalence_errors(
    subject: str = "Polars cannot run the query", *, may_read_files: bool = True
) -> Iterator[None]:
    """Raise a `PrevalenceError`, starting with `subject`, if a query does not fit its frame.

    Polars' `ComputeError` may mean either a mistake or a damaged file. So it passes through
    unchanged, unless the query is known to read no file.
    """
    try:
        yield
    except PrevalenceError:
        raise
    except pl.exceptions.ColumnNotFoundError as error:
        raise MissingColumnError(_restated(subject, error)) from error
    except pl.exceptions.InvalidOperationError as error:
        complaint = failed_check_message(error)
        if complaint is not None:
            raise InvalidValueError(complaint) from None
        raise InvalidValueError(_restated(subject, error)) from error
    except _MISFITS as error:
        raise ExpressionError(_restated(subject, error)) from error
    except pl.exceptions.ComputeError as error:
        if may_read_files:
            raise
        raise ExpressionError(_restated(subject, error)) from error


def _restated(subject: str, error: Exception) -> str:
    """Return the subject and the error's first paragraph. The rest shows the query plan."""
    first_paragraph = str(error).partition("\n\n")[0]
    return f"{subject}: {first_paragraph}"
