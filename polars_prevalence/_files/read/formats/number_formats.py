"""Find the unit that a spreadsheet's number format gives to a value.

The format codes are those of ECMA-376, part 1, section 18.8.31. openpyxl gives a cell's code, but
reads nothing from it except whether it is a date.
"""

from __future__ import annotations

import operator
import re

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
# Each comma after the last placeholder divides the number by 1,000, as in `0.0,`.
_SCALING_COMMAS = re.compile(r"[0#?](,+)[^0#?]*$")
_ORDER = {"<": operator.lt, "=": operator.eq, ">": operator.gt}  # "<>" is either of two
# Without conditions of their own, two sections are for numbers from zero up and for the rest.
# Three are for positive numbers, negative numbers and the rest.
_USUAL_COMPARISONS = {2: [">="], 3: [">", "<"]}


class NumberFormat:
    """A format code such as ``0.0%;[Red]-0.0%``, whose sections semicolons separate."""

    def __init__(self, code: str) -> None:
        sections: list[list[re.Match[str]]] = [[]]
        for token in _TOKEN.finditer(code):
            if token["symbol"] == ";":
                sections.append([])
            else:
                sections[-1].append(token)
        sections = [one for one in sections[:3] if "@" not in _text(one, "symbol")]  # not for text
        usual = iter(_USUAL_COMPARISONS.get(len(sections), []))
        self._sections = []
        for tokens in sections:
            own = [(one["comparison"], float(one["bound"])) for one in tokens if one["bound"]]
            default = next(usual, "<=>"), 0.0
            self._sections.append((*(own[-1] if own else default), _unit(tokens)))
        self.has_a_unit = any(unit is not None for _, _, unit in self._sections)

    def unit_of(self, value: float) -> int | None:
        """The unit of a stored value as a power of ten, or None if the format shows no unit.

        It is 0 under ``0%``, which shows 0.95 as 95%, and 2 under ``0"%"``, which shows 95 so.
        """
        for comparison, bound, unit in self._sections:
            if any(_ORDER[sign](value, bound) for sign in comparison):
                return unit
        return None


def _text(tokens: list[re.Match[str]], *groups: str) -> str:
    return "".join(token[group] or "" for token in tokens for group in groups)


def _unit(section: list[re.Match[str]]) -> int | None:
    """The unit of the numbers that a section is applied to. See `NumberFormat.unit_of`."""
    symbols = _text(section, "symbol")
    if "%" in symbols:
        return 0  # 0.95 is shown as 95%, so what is stored is a fraction
    shown_unit = stated_unit(_text(section, "quoted", "escaped", "currency", "per_mille"))
    scaling = _SCALING_COMMAS.search(symbols)
    return shown_unit + 3 * len(scaling[1] if scaling else "") if shown_unit else None
