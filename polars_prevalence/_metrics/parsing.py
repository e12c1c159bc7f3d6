"""Read a metric that is asked for as text, such as ``fbeta(2)``, and the numbers in it."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, TypeAlias

from polars_prevalence._errors import ArgumentTypeError, OptionError
from polars_prevalence._metrics.declaration import SYNONYMS, Metric, unavailable
from polars_prevalence._metrics.own_metric import OwnMetric
from polars_prevalence._metrics.registry import METRICS

NamedMetric: TypeAlias = str | OwnMetric
"""A metric's name, with any parameters, or a metric of the caller's own."""


class MetricCall(NamedTuple):
    """A request such as ``fbeta(2)`` or ``verdict(ppv, at_least=0.8)``, in its parts."""

    name: str
    arguments: tuple[tuple[str | None, str], ...]  # each one's keyword, if it has one, and text
    own: Metric | None = None

    @property
    def column(self) -> str:
        """The name of the result's column, such as ``fbeta_2``.

        Numbers stand in the order of the metric's parameters, however their keywords were given.
        """
        texts = [text for _keyword, text in self.arguments]
        entry = self.own or METRICS.get(self.name)
        all_numbers = all(parse_number(text) is not None for text in texts)
        if entry is not None and all_numbers:
            names = [parameter.name for parameter in entry.parameters]
            text_of = dict(zip(self.bind(names), texts, strict=True))
            texts = [text_of[name] for name in names if name in text_of]
        return "_".join([self.name, *texts])

    def bind(self, names: list[str], **extra: Any) -> dict[str, Any]:
        """Match the arguments, and any extra ones, to parameters with these names.

        Arguments without a keyword take the names in order. A number becomes a float, and the rest
        stay text. An argument that is unknown, repeated or one too many is an error.
        """
        positional_names = iter(names)
        given = []
        for keyword, text in self.arguments:
            given.append((keyword or next(positional_names, None), _number_or_text(text)))
        bound: dict[str, Any] = {}
        for name, value in [*given, *extra.items()]:
            if name is None or name not in names or name in bound:
                raise OptionError(f"{self.name} takes {', '.join(names) or 'no parameters'}")
            bound[name] = value
        return bound

    def resolve(self, **extra: Any) -> tuple[Metric, dict[str, Any]]:
        """Return the registered metric, and its parameters by name."""
        if self.own is not None:
            return self.own, self.bind([], **extra)
        if self.name == "expected":
            raise OptionError("expected is four numbers: name one, such as expected_fp(1000)")
        entry = METRICS.get(SYNONYMS.get(self.name, self.name))
        if entry is None:
            raise unavailable(self.name)
        parameters = self.bind([parameter.name for parameter in entry.parameters], **extra)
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
    """Read a number as typed in an option, where 5% means 0.05. Return None if it is not one."""
    text = text.strip()
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+|\s*%)?", text):
        return None
    return float(re.sub(r"\s*%", "e-2", text))  # an exponent rounds once, and dividing twice


def _number_or_text(text: str) -> float | str:
    number = parse_number(text)
    return text if number is None else number


def split_commas(text: str) -> list[str]:
    """Split text at the commas that are outside brackets, and drop the empty parts."""
    parts = [""]
    depth = 0
    for character in text:
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def parse_metric(text: NamedMetric) -> MetricCall:
    """Split a request into its name and arguments. Whether the metric exists is not checked."""
    if isinstance(text, OwnMetric):
        return MetricCall(text._entry.name, (), text._entry)
    if callable(text):
        raise ArgumentTypeError(f"{text!r} is a plain function: put @pp.metric above it")
    found = re.fullmatch(r"\s*(\w+)\s*(?:\((.*)\))?\s*", text) if isinstance(text, str) else None
    if found is None:
        raise OptionError(
            f"cannot read {text!r} as a metric: write, say, 'ppv' or 'fbeta(2)', "
            "and give several as a list"
        )
    name, in_brackets = found.groups(default="")
    arguments = []
    for part in split_commas(in_brackets):
        assignment = re.fullmatch(r"(\w+)\s*=\s*(.*)", part)
        keyword, value = assignment.groups() if assignment else (None, part)
        arguments.append((keyword, value.strip("'\"")))
    return MetricCall(name, tuple(arguments))
