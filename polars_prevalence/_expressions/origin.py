"""The call that made an object, which the object prints to say what it is."""

from __future__ import annotations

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
