"""Find the unit that a spreadsheet's number format gives to a value.

The format codes are those of ECMA-376, part 1, section 18.8.31. openpyxl gives a cell's code, but
reads nothing from it except whether it is a date.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from polars_prevalence._tables.header_words import stated_unit

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"'  # "text" is shown as it is
    r"|\\(?P<escaped>.)"  # and so is the character after a backslash
    r"|\[\$(?P<currency>[^\]-]*)[^\]]*\]"  # and the symbol in [$€-407]
    r"|(?P<per_mille>‰)"  # and this sign, which unlike % does not scale the number
    r"|\[(?P<comparison>[<>=]{1,2}) *(?P<bound>[-+]?[\d.]+(?:[eE][-+]?\d+)?) *\]"  # [<=100]
    r"|\[[^\]]*\]"  # a colour, such as [Red]
    r"|[_*]."  # _% leaves a space as wide as %, and *- fills the cell with dashes
    r"|(?P<symbol>.)",  # a digit's placeholder, %, the ; between sections, and so on
    re.DOTALL,
)
_LITERAL_GROUPS = ("quoted", "escaped", "currency", "per_mille")
# Each comma after the last placeholder divides the number by 1,000, as in `0.0,`.
_SCALING_COMMAS = re.compile(r"[0#?](,+)[^0#?]*$")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


class _Condition(NamedTuple):
    compare: Callable[[float, float], bool]
    bound: float


class _Section:
    """One of the parts of a format that semicolons separate."""

    def __init__(self, tokens: list[re.Match[str]]) -> None:
        self.condition: _Condition | None = None
        symbols = ""
        literal_text = ""
        for token in tokens:
            if token["comparison"] in _COMPARISONS:
                self.condition = _Condition(
                    _COMPARISONS[token["comparison"]], float(token["bound"])
                )
            symbols += token["symbol"] or ""
            literal_text += "".join(filter(None, token.group(*_LITERAL_GROUPS)))
        self.is_for_text = "@" in symbols
        self.unit = _unit(symbols, literal_text)


def _unit(symbols: str, literal_text: str) -> int | None:
    """The unit of the numbers that a section is applied to. See `NumberFormat.unit_of`."""
    if "%" in symbols:
        return 0  # 0.95 is shown as 95%, so what is stored is a fraction
    shown_unit = stated_unit(literal_text)
    if not shown_unit:
        return None
    scaling = _SCALING_COMMAS.search(symbols)
    return shown_unit + 3 * len(scaling[1]) if scaling else shown_unit


class NumberFormat:
    """A format code such as ``0.0%;[Red]-0.0%``."""

    def __init__(self, code: str) -> None:
        tokens_by_section: list[list[re.Match[str]]] = [[]]
        for token in _TOKEN.finditer(code):
            if token["symbol"] == ";":
                tokens_by_section.append([])
            else:
                tokens_by_section[-1].append(token)
        sections = [_Section(tokens) for tokens in tokens_by_section[:3]]  # a fourth is for text
        self._sections = [section for section in sections if not section.is_for_text]
        self.has_a_unit = any(section.unit is not None for section in self._sections)

        # Without conditions of their own, two sections are for numbers from zero up and for the
        # rest. Three are for positive numbers, negative numbers and the rest.
        defaults = []
        if len(self._sections) == 2:
            defaults = [_Condition(operator.ge, 0)]
        elif len(self._sections) == 3:
            defaults = [_Condition(operator.gt, 0), _Condition(operator.lt, 0)]
        for section, default in zip(self._sections, defaults, strict=False):
            section.condition = section.condition or default

    def unit_of(self, value: float) -> int | None:
        """The unit of a stored value as a power of ten, or None if the format shows no unit.

        It is 0 under ``0%``, which shows 0.95 as 95%, and 2 under ``0"%"``, which shows 95 so.
        """
        for section in self._sections:
            condition = section.condition
            if condition is None or condition.compare(value, condition.bound):
                return section.unit
        return None
