"""How a metric is asked for by name."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from polars_prevalence._errors import OptionError
from polars_prevalence._metrics.registry import METRICS, SYNONYMS, Metric, unavailable


class MetricCall(NamedTuple):
    """A request such as ``fbeta(2)`` or ``verdict(ppv, at_least=0.8)``, in its parts."""

    name: str
    arguments: tuple[tuple[str | None, str], ...]

    @property
    def column(self) -> str:
        """Numbers stand in the metric's own order, however their keywords were given."""
        texts, entry = [text for _, text in self.arguments], METRICS.get(self.name)
        if entry and None not in map(parse_number, texts):
            names = [p.name for p in entry.parameters]
            given = dict(zip(self.bind(names), texts, strict=True))
            texts = [given[name] for name in names if name in given]
        return "_".join([self.name, *texts])

    def bind(self, names: list[str], **extra: Any) -> dict[str, Any]:
        """The arguments by name: numbers as numbers, the rest as text."""
        free = iter(names)
        bound = {key or next(free, None): _value(text) for key, text in self.arguments}
        bound |= extra.items()
        if len(bound) < len(self.arguments) + len(extra) or not set(bound) <= set(names):
            raise OptionError(f"{self.name} takes {', '.join(names) or 'no parameters'}")
        return {str(key): value for key, value in bound.items()}

    def resolve(self, **extra: Any) -> tuple[Metric, dict[str, Any]]:
        """The metric and its parameters."""
        if self.name == "expected":
            raise OptionError("expected is four numbers: name one, such as expected_fp(1000)")
        entry = METRICS.get(SYNONYMS.get(self.name, self.name))
        if entry is None:
            raise unavailable(self.name)
        parameters = self.bind([p.name for p in entry.parameters], **extra)
        for name in entry.required:
            if name not in parameters:
                raise OptionError(
                    f"{self.name} needs its {name}: "
                    f"ask for {self.name}({', '.join(entry.required)})"
                )
        return entry, parameters


class Percentage(float):
    """A number that was typed with a percent sign."""


def parse_number(text: str) -> float | None:
    """A number as typed in an option, where 5% means 0.05; None if it is not one."""
    text = text.strip()
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+|\s*%)?", text):
        return None
    return float(re.sub(r"\s*%", "e-2", text))


def _value(text: str) -> float | str:
    number = parse_number(text)
    return text if number is None else number


def split_commas(text: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def parse_metric(text: str) -> MetricCall:
    found = re.fullmatch(r"\s*(\w+)\s*(?:\((.*)\))?\s*", text) if isinstance(text, str) else None
    if found is None:
        raise OptionError(f"cannot read {text!r} as a metric: write, say, 'ppv' or 'fbeta(2)'")
    arguments = []
    for part in split_commas(found[2] or ""):
        keyword = re.fullmatch(r"(\w+)\s*=\s*(.*)", part)
        key, value = keyword.groups() if keyword else (None, part)
        arguments.append((key, value.strip("'\"")))
    return MetricCall(found[1], tuple(arguments))
