"""The calls that made an object: it prints them, and its limits answer to their checks."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from dataclasses import dataclass, field

import polars as pl

from polars_prevalence._errors import OptionError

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

    lacks: str = ""
    """If the call did not say enough for any limits, the message that says so."""

    def guarded(self, limits: pl.Expr) -> pl.Expr:
        """Return an expression that has limits, behind the checks of every call that led to it."""
        calls = self._calls()
        for call in calls:
            if call.lacks:
                raise OptionError(call.lacks)
        checks = [check.is_null() for call in calls for check in call.checks]
        if not checks:
            return limits
        # A check whose selector matches no column is dropped, before Polars plans the query.
        return pl.when(pl.all_horizontal(*checks, pl.lit(True))).then(limits)

    def _calls(self) -> list[Origin]:
        """Return this call, and all that led to it."""
        named = [value for value in self.arguments.values() if isinstance(value, Mapping)]
        earlier = [self.receiver, *self.parts, *[part for each in named for part in each.values()]]
        return [
            self,
            *[call for each in earlier if isinstance(each, Origin) for call in each._calls()],
        ]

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
