"""Read the text of an option as its value.

The public functions are Click callbacks, so each takes the context, the option and the text. An
option that may be repeated has several texts.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

import click

from polars_prevalence._metrics.parsing import Percentage, parse_number, split_commas


def _required_number(text: str) -> float:
    value = parse_number(text)
    if value is None:
        raise click.BadParameter(f"{text!r} is not a number such as 0.95 or 95%")
    return value


def number(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    """A number such as ``0.95`` or ``95%``."""
    return None if text is None else _required_number(text)


def threshold(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> float | None:
    """One threshold. A second is refused, where Click would silently keep the last."""
    if not texts:
        return None
    if len(texts) > 1:
        raise click.BadParameter("give one threshold")
    value = _required_number(texts[0])
    if value != 0 and "%" in texts[0]:
        return Percentage(value)
    return value


def names(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> list[str] | None:
    """Names separated by commas, or None if there are none."""
    return [name for text in texts for name in split_commas(text)] or None


def pairs(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> dict[str, str | None]:
    """A dictionary from texts of the form ``KEY=VALUE``. An empty value is None."""
    found: dict[str, str | None] = {}
    for text in texts:
        key, equals_sign, value = text.partition("=")
        if not equals_sign or key.strip() in found:
            raise click.BadParameter(f"write {option.metavar}, once for each, not {text!r}")
        found[key.strip()] = value or None
    return found


def secret_pairs(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> dict[str, str]:
    """As `pairs`, for values that may be secrets: a mistaken text is not quoted."""
    try:
        given = pairs(context, option, texts)
    except click.BadParameter:
        raise click.BadParameter(f"write {option.metavar}, once for each key") from None
    return {key: value or "" for key, value in given.items()}


def metric_bounds(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> dict[str, float]:
    """A number for each metric, from texts such as ``ppv=80%``."""
    for text in texts:
        if "<" in text or ">" in text:
            corrected = re.sub(r" *[<>]=? *", "=", text)
            raise click.BadParameter(
                f"write {corrected}, not {text}: the option's name gives the direction"
            )
    given = pairs(context, option, texts)
    return {metric: _required_number(text or "") for metric, text in given.items()}


def prevalence(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> float | list[float] | str | None:
    """One number, a list of numbers separated by commas, or one name such as a column's."""
    if not texts:
        return None
    parts = [part for text in texts for part in text.split(",")]
    numbers = [value for value in map(parse_number, parts) if value is not None]
    if not numbers and len(texts) == 1:
        return texts[0]
    if len(numbers) < len(parts):
        raise click.BadParameter("give numbers such as 0.001,1%, or one column, phi_e or phi_n")
    for text in texts:
        _refuse_decimal_comma(text)
    return numbers[0] if len(numbers) == 1 else numbers


def _refuse_decimal_comma(text: str) -> None:
    """Refuse ``0,5%``, which would otherwise be the two prevalences 0 and 5%. ``0,1`` is two."""
    for before, after in itertools.pairwise(text.split(",")):
        both_whole = before.strip().isdecimal() and after.rstrip("% ").isdecimal()
        if both_whole and after != "1":
            raise click.BadParameter(
                f"write {before}.{after} with a decimal point; for two values, {before}.0,{after}"
            )
