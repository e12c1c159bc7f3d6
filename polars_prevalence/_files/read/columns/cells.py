"""The grammar of cells: Polars expressions that read numbers from text as people type it.

A cell that cannot be read gives null here, and `conversion.py` reports it. Most functions take text
that has been through `tidy`. A *unit* is a power of ten: 0 for fractions, 2 for percent, 3 for per
thousand. A *share* is a rate, a prevalence or a limit of one.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping

import polars as pl

# Among scores, these may mean that nothing was found: "not detected", or "non-reactive".
_MISSING_OR_UNDETECTED = ("none", "nil", "nd", "n/d", "n.d.", "nr", "n/r", "n.r.")
_MISSING_WORDS = (
    *("", "-", "--", "---", ".", "..", "?", "n/a", "n/a.", "na", "n.a.", "n.a", "#n/a", "<na>"),
    *("nan", "null", "\\n", "ne", "k.a.", "missing", "unknown", "not reported", "not available"),
    *("not applicable", "not estimable", "not provided", "not given", "not stated"),
    *_MISSING_OR_UNDETECTED,
)

# 95, 95., 95.5, 95,5, .95 or 9.5e-1
_UNSIGNED = r"(?:[0-9]+(?:[.,][0-9]+|\.)?|[.,][0-9]+)(?:e[+-]?[0-9]+)?"
_NUMBER = rf"[+-]?{_UNSIGNED}"
# 27, 1,800 or 1'800
_WHOLE = r"[0-9]+(?:[,.'][0-9]{3})*"
# 91.8-99.1, 91.8% to 99.1% or 0.918; 0.991
_RANGE = (
    rf"(?P<lower>{_NUMBER}) ?(?P<lower_sign>[%‰])?"
    r" ?(?:-+|to|bis|[;,~]) ?"
    rf"(?P<upper>{_UNSIGNED}) ?(?P<upper_sign>[%‰])?"
)

# What ends one part of a rate's cell: a space, ", ", ";" or "=", or the end of the cell.
_PART_END = r"(?: ?[,;=]? |[;=]|$)"
_OUT_OF = r"(?: ?/ ?| of )"
# A rate's cell without its brackets. Each of the four parts may be absent.
_RATE = (
    rf"^(?:(?P<hits>{_WHOLE}){_OUT_OF}(?P<size>{_WHOLE}){_PART_END})?"  # 27/30
    rf"(?:(?P<value>{_NUMBER}) ?(?P<sign>[%‰])?{_PART_END})?"  # 90%
    rf"(?:(?P<hits_after>{_WHOLE}){_OUT_OF}(?P<size_after>{_WHOLE}){_PART_END})?"  # 27 of 30
    rf"(?:{_RANGE})?$"  # 74.4-96.5
)

_INTERVAL_WORD = r"(?:c\.?i\.?|cri|ki|ic|confidence interval)"
# The words before a pair of limits. The first group is the character before them, which is kept.
_INTERVAL_LABEL = (
    rf"(^|[ ,;])(?:80|90|95|99) ?%?[ -]?{_INTERVAL_WORD}[ :,=]*"  # 95% ci:
    rf"|{_INTERVAL_WORD}(?: ?9[059] ?%[ :,=]+|[ :,=]*)"  # ci 95%: or a bare ci
)

# A footnote mark. The three groups are the characters around it, which are kept.
_FOOTNOTE_MARK = (
    r"([0-9a-z%)\]]) ?[*†‡§¶ᵃ-ᵛ]+($|[^0-9])"  # 27† or 95%*, but not 2*3
    r"|([%)\]])[¹²³⁴-⁹]+"  # 95%², but not 10²
)
# The end of a cell such as "0.95 (n/a)".
_MISSING_LIMITS = rf" ?[(\[](?:{'|'.join(map(pl.escape_regex, _MISSING_WORDS))})[)\]]$"

# For each kind of thousands separator, the numbers that are written with it.
_GROUPED_BY = {
    ",": r"^[+-]?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?$",  # 1,234.5 or 1,23,456
    ".": r"^[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?$",  # 1.234,5
    " '’": r"^[+-]?[1-9][0-9]{0,2}(?:[ '’][0-9]{3})+(?:[.,][0-9]*)?$",  # 1 234,5 or 1'234.5
}


def tidy(text: pl.Expr) -> pl.Expr:
    """Lower the case, drop footnote marks, and keep one kind of space, dash, digit and sign."""
    return (
        text.str.to_lowercase()
        .str.replace_all(r"[\s\u{200b}\u{feff}]+", " ")  # any spaces, even of no width
        .str.replace_all(r"[\p{Pd}−\x96\x97]", "-")  # the last two: Windows dashes read as Latin-1
        .str.replace_many(list("·．，％０１２３４５６７８９"), list("..,%0123456789"))
        .str.strip_chars(" ")
        .str.replace_all(_FOOTNOTE_MARK, "${1}${2}${3}")
        .str.replace(_MISSING_LIMITS, "")
    )


def has_footnote_mark(text: pl.Expr) -> pl.Expr:
    """Whether a cell, before it is tidied, has a mark such as the star of ``95%*``."""
    return text.str.contains(_FOOTNOTE_MARK)


def confidence_level(tidied: pl.Expr) -> pl.Expr:
    """The level that a cell states for its limits, such as 0.9 in ``0.9 (90% ci 0.8-1)``."""
    label = _without_brackets(tidied).str.extract(_INTERVAL_LABEL, 0)
    return plain_number("0." + label.str.extract("([0-9]{2})"))


def is_missing(tidied: pl.Expr, *, is_score: bool = False) -> pl.Expr:
    """Whether a cell is empty, or says that it has no value."""
    doubtful = _MISSING_OR_UNDETECTED if is_score else ()
    return tidied.is_null() | tidied.is_in(set(_MISSING_WORDS).difference(doubtful))


def is_ambiguous(tidied: pl.Expr, mark: str) -> pl.Expr:
    """Whether a cell is like ``8,000``, where `mark` could start decimals or separate thousands."""
    return tidied.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$")


def shows_decimal_mark(tidied: pl.Expr, mark: str, *, is_share: bool) -> pl.Expr:
    """Whether a cell leaves no doubt that `mark`, a point or a comma, is the decimal mark."""
    if is_share:
        # A share has no thousands, so 0,950 shows it. But 1,800/2,000 is two counts.
        starts_with_decimals = tidied.str.contains(rf"^[0-9]*[{mark}][0-9]+(?:$|[^0-9e])")
        is_two_counts = tidied.str.contains(r"^[0-9.,]+ ?(?:/|of)")
        return starts_with_decimals & ~is_two_counts
    # For a comma: 2,5 shows it, and so does 1.250.000, but 2,500 does not.
    other = "." if mark == "," else ","
    ends_with_decimals = tidied.str.contains(rf"[{mark}][0-9]+ ?%?$")
    could_be_thousands = tidied.str.contains(_GROUPED_BY[mark])
    other_separates_twice = tidied.str.contains(rf"[{other}][0-9]{{3}}[{other}][0-9]{{3}}")
    return (ends_with_decimals & ~could_be_thousands) | other_separates_twice


def plain_number(text: pl.Expr) -> pl.Expr:
    """Read a number that has a decimal point or comma, but no other mark."""
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def number(tidied: pl.Expr, decimal: str | None, *, allow_percent: bool) -> pl.Expr:
    """Read a count, score or weight, which may have thousands separators.

    `decimal` settles ``8,000`` and ``8.000``: the mark that it names is a decimal mark there, and
    the other separates thousands. With None, both separate thousands. With `allow_percent`, ``90%``
    is 0.9.
    """
    ungrouped = tidied
    for separators, pattern in _GROUPED_BY.items():
        is_grouped = tidied.str.contains(pattern)
        if separators == decimal:
            is_grouped &= ~is_ambiguous(tidied, separators)
        without_separators = tidied.str.replace_all(f"[{separators}]", "")
        ungrouped = pl.when(is_grouped).then(without_separators).otherwise(ungrouped)
    if not allow_percent:
        return plain_number(ungrouped)
    digits = ungrouped.str.replace(" ?[%‰]$", "")
    return _convert_unit(digits, _unit_of_sign(tidied.str.tail(1)), to_unit=0)


def score(tidied: pl.Expr, decimal: str | None, words: Mapping[str, float]) -> pl.Expr:
    """Read a score, as a struct. Each of the `words` stands for its number.

    A cell such as ``>40`` has a `value` just past 40, and 40 as its `lower` limit. ``<3`` has 3 as
    its `upper` limit.
    """
    printed = number(tidied.str.replace(r"^[<>≤≥]=? ?", ""), decimal, allow_percent=True)
    lower = pl.when(tidied.str.contains("^[>≥]")).then(printed)
    upper = pl.when(tidied.str.contains("^[<≤]")).then(printed)
    least_step = printed.abs() * sys.float_info.epsilon + sys.float_info.min
    of_words = [pl.when(tidied == tidy(pl.lit(word))).then(value) for word, value in words.items()]
    value = pl.coalesce(*of_words, lower + least_step, upper - least_step, printed)
    return pl.struct(value=value, lower=lower, upper=upper)


def rate(tidied: pl.Expr, unit: int) -> pl.Expr:
    """Read a cell such as ``95%``, ``27/30`` or ``96.7% (95% CI 91.8-99.1)``, as a struct.

    `value` is in the column's `unit`. `lower` and `upper` are fractions. `hits` and `size` are the
    27 and the 30 of ``27/30``. `value` is null where the cell cannot be read, or where it gives
    both a number and a ratio and they disagree.
    """
    printed = pl.field("value")
    printed_unit = _unit_of_sign(pl.field("sign"))
    from_printed = _convert_unit(printed, printed_unit, to_unit=unit)

    hits = _whole_number(pl.coalesce(pl.field("hits"), pl.field("hits_after")))
    size = _whole_number(pl.coalesce(pl.field("size"), pl.field("size_after")))
    from_ratio = hits * 10**unit / size

    # The two agree if they differ by no more than one in the last printed digit.
    decimals = printed.str.extract(r"[.,]([0-9]+)").str.len_bytes().fill_null(0).cast(pl.Float64)
    last_digit = pl.lit(0.1) ** (decimals + (printed_unit - unit).fill_null(0))
    agree = printed.is_null() | ((from_printed - from_ratio).abs() <= last_digit)
    has_two_ratios = pl.field("hits").is_not_null() & pl.field("hits_after").is_not_null()
    value = (
        pl.when(size.is_null()).then(from_printed).when(agree & ~has_two_ratios).then(from_ratio)
    )

    groups = _without_brackets_or_label(tidied).str.extract_groups(_RATE)
    ends = _range_as_fractions(unit, signs=("lower_sign", "upper_sign", "sign"))
    return groups.struct.with_fields(value=value, hits=hits, size=size, **ends)


def limits(tidied: pl.Expr, unit: int) -> pl.Expr:
    """Read a cell such as ``85,5 - 95,5`` or ``(74.4%; 96.5%)``, as a struct.

    `lower` and `upper` are fractions. `value` repeats `lower`, so that here too it is null where
    the cell cannot be read.
    """
    groups = _without_brackets_or_label(tidied).str.extract_groups(f"^{_RANGE}$")
    ends = _range_as_fractions(unit, signs=("lower_sign", "upper_sign"))
    return groups.struct.with_fields(**ends).struct.with_fields(value=pl.field("lower"))


def _without_brackets(tidied: pl.Expr) -> pl.Expr:
    """Put one space in place of any brackets and the spaces around them.

    In ``95% (ci 91-98)``, a semicolon is kept, so that the rate is not taken for a level.
    """
    separated = tidied.str.replace(rf"([0-9%]) ?[(\[] ?({_INTERVAL_WORD}[^)\]])", "${1}; ${2}")
    return separated.str.replace_all(r"[()\[\] ]+", " ")


def _without_brackets_or_label(tidied: pl.Expr) -> pl.Expr:
    """Turn ``96.7% (95% ci 91.8-99.1)`` into ``96.7% 91.8-99.1``."""
    return (
        _without_brackets(tidied)
        .str.replace(_INTERVAL_LABEL, "${1} ")
        .str.replace_all(" +", " ")
        .str.strip_chars(" ")
    )


def _range_as_fractions(unit: int, signs: tuple[str, ...]) -> dict[str, pl.Expr]:
    """The two limits that `_RANGE` matched, as fractions.

    Their unit is that of the first group among `signs` that matched, or else the column's `unit`.
    """
    sign = pl.coalesce(pl.field(name) for name in signs)
    range_unit = _unit_of_sign(sign).fill_null(unit)
    return {end: _convert_unit(pl.field(end), range_unit, to_unit=0) for end in ("lower", "upper")}


def _whole_number(text: pl.Expr) -> pl.Expr:
    """Read what `_WHOLE` matched, where any mark separates thousands."""
    return text.str.replace_all("[,.']", "").cast(pl.Float64, strict=False)


def _unit_of_sign(sign: pl.Expr) -> pl.Expr:
    """The unit that a percent or per-mille sign stands for. Any other text gives null."""
    return pl.when(sign == "%").then(2).when(sign == "‰").then(3)


def _convert_unit(digits: pl.Expr, from_unit: pl.Expr, *, to_unit: int) -> pl.Expr:
    """Read a number, and convert it between units. Where `from_unit` is null, it is kept as is."""
    exponent = (to_unit - from_unit).fill_null(0)
    # Reading 91.4 as "91.4e-2" gives the very float that "0.914" does, which dividing would not.
    exact = plain_number(digits + "e" + exponent.cast(pl.String))
    if_it_has_an_exponent = plain_number(digits) * 10.0**exponent
    return pl.coalesce(exact, if_it_has_an_exponent)
