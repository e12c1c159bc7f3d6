"""The calls that made an object: it prints them, and its limits answer to their checks."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sized
from dataclasses import dataclass, field

import polars as pl

_LONGEST_EXPRESSION = 60  # characters


@dataclass(frozen=True, eq=False)
class Origin:
    """A call such as ``counts(tp=90, ...)``. It is put into words only when it is printed."""

    function: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    """By name. Those that are None are not shown."""
    parts: tuple[Origin, ...] = ()
    """The objects that the call joined, such as the two tests of `serial`."""
    receiver: Origin | None = None
    """For a method, the object that it was called on."""
    checks: tuple[pl.Expr, ...] = ()
    """Each raises if the frame has evidence that the call did not read. See `guarded`."""

    def guarded(self, limits: pl.Expr) -> pl.Expr:
        """Return an expression that has limits, behind the checks of every call that led to it."""
        checks = self._all_checks()
        if not checks:
            return limits
        # A check whose selector matches no column is dropped, before Polars plans the query.
        passes = pl.all_horizontal(*[check.is_null() for check in checks], pl.lit(True))
        return pl.when(passes).then(limits)

    def _all_checks(self) -> list[pl.Expr]:
        named = [value for value in self.arguments.values() if isinstance(value, Mapping)]
        earlier = [self.receiver, *self.parts, *[part for each in named for part in each.values()]]
        of_earlier = [origin._all_checks() for origin in earlier if isinstance(origin, Origin)]
        return [*self.checks, *itertools.chain(*of_earlier)]

    def then(self, method: str, **arguments: object) -> Origin:
        """Return the origin of what a method of this object gives."""
        return Origin(method, arguments, receiver=self)

    def __str__(self) -> str:
        shown = [str(part) for part in self.parts]
        for name, value in self.arguments.items():
            if value is not None:
                shown.append(f"{name}={_short_text(value)}")
        call = f"{self.function}({', '.join(shown)})"
        if self.receiver is None:
            return call
        return f"{self.receiver}.{call}"


def _short_text(value: object) -> str:
    """Show an input on one line. A Series or an array shows its length, and not its values."""
    if isinstance(value, str):
        return repr(value)
    if isinstance(value, tuple | list):
        return f"({', '.join(_short_text(item) for item in value)})"
    if isinstance(value, pl.Expr):
        text = " ".join(str(value).split())
        if len(text) > _LONGEST_EXPRESSION:
            return text[:_LONGEST_EXPRESSION] + "…"
        return text
    if isinstance(value, Mapping):
        entries = [f"{key!r}: {_short_text(item)}" for key, item in value.items()]
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, Sized):
        return f"<{type(value).__name__} of length {len(value):,}>"
    return str(value)
