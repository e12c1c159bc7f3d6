"""Text cells to numbers, as Polars expressions. A cell that cannot be read gives null here."""

from __future__ import annotations

import polars as pl

_MISSING = (
    *("", "-", "--", "---", ".", "..", "?", "n/a", "n/a.", "na", "n.a.", "n.a", "#n/a", "<na>"),
    *("nan", "null", "\\n", "none", "nil", "nr", "n/r", "n.r.", "nd", "n/d", "n.d.", "ne", "k.a."),
    *("missing", "unknown", "not reported", "not available", "not applicable", "not estimable"),
    *("not provided", "not given", "not stated"),
)

_UNSIGNED = r"(?:[0-9]+(?:[.,][0-9]+|\.)?|[.,][0-9]+)(?:e[+-]?[0-9]+)?"
_NUMBER = rf"[+-]?{_UNSIGNED}"
_WHOLE = r"[0-9]+(?:[,.'][0-9]{3})*"
_CI = r"(?:c\.?i\.?|cri|ki|ic|confidence interval)"
_LEVEL = rf"(^|[ ,;])(?:80|90|95|99) ?%?[ -]?{_CI}[ :,=]*|{_CI}(?: ?9[059] ?%[ :,=]+|[ :,=]*)"
_RANGE = (
    rf"(?P<lower>{_NUMBER}) ?(?P<lower_mark>[%‰])? ?(?:-+|to|bis|[;,~]) ?"
    rf"(?P<upper>{_UNSIGNED}) ?(?P<upper_mark>[%‰])?"
)
_GAP = r"(?: ?[,;=]? |[;=])"
_RATE = (
    rf"^(?:(?P<hits>{_WHOLE})(?: ?/ ?| of )(?P<size>{_WHOLE})(?:{_GAP}|$))?"
    rf"(?:(?P<value>{_NUMBER}) ?(?P<mark>[%‰])?(?:{_GAP}|$))?"
    rf"(?:(?P<hits_after>{_WHOLE})(?: ?/ ?| of )(?P<size_after>{_WHOLE})(?:{_GAP}|$))?"
    rf"(?:{_RANGE})?$"
)

_FOOTNOTE = r"([0-9a-z%)\]]) ?[*†‡§¶ᵃ-ᵛ]+($|[^0-9])|([%)\]])[¹²³⁴-⁹]+"
_NO_LIMITS = rf" ?[(\[](?:{'|'.join(map(pl.escape_regex, _MISSING))})[)\]]$"

_GROUPED = {
    ",": r"^[+-]?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?$",
    ".": r"^[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?$",
    " '’": r"^[+-]?[1-9][0-9]{0,2}(?:[ '’][0-9]{3})+(?:[.,][0-9]*)?$",
}


def tidy(text: pl.Expr) -> pl.Expr:
    """Lower case, with one kind of space, dash, digit, point and percent sign, and no footnote."""
    return (
        text.str.to_lowercase()
        .str.replace_all(r"[\s\u{200b}\u{feff}]+", " ")
        .str.replace_all(r"[\p{Pd}−\x96\x97]", "-")  # the last two: Windows dashes read as Latin-1
        .str.replace_many(list("·．，％０１２３４５６７８９"), list("..,%0123456789"))
        .str.strip_chars(" ")
        .str.replace_all(_FOOTNOTE, "${1}${2}${3}")
        .str.replace(_NO_LIMITS, "")
    )


def has_footnote(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FOOTNOTE)


def is_ambiguous(tidied: pl.Expr, mark: str) -> pl.Expr:
    """8,000 and 8.000 can each be read in two ways."""
    return tidied.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$")


def shows_decimal(tidied: pl.Expr, mark: str, *, share: bool) -> pl.Expr:
    """Whether a cell leaves no doubt that this is the decimal mark. A share has no thousands."""
    if share:
        fraction = tidied.str.contains(r"^[0-9.,]+ ?(?:/|of)")
        return tidied.str.contains(rf"^[0-9]*[{mark}][0-9]+(?:$|[^0-9e])") & ~fraction
    other = ",.".replace(mark, "")
    ends = tidied.str.contains(rf"[{mark}][0-9]+ ?%?$") & ~tidied.str.contains(_GROUPED[mark])
    return ends | tidied.str.contains(rf"[{other}][0-9]{{3}}[{other}][0-9]{{3}}")


def is_missing(tidied: pl.Expr) -> pl.Expr:
    return tidied.is_null() | tidied.is_in(_MISSING)


def plain_number(text: pl.Expr) -> pl.Expr:
    """A bare number with a decimal point or comma. It is cheap, so it is tried first."""
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _in_unit(text: pl.Expr, power: pl.Expr, unit: int) -> pl.Expr:
    """A number of parts in 10 to the `power`, as parts in 10 to the `unit`."""
    value, shift = plain_number(text), (unit - power).fill_null(0)
    # Moving the point in the text gives the very float that the same fraction would be read as.
    return pl.coalesce(plain_number(text + "e" + shift.cast(pl.String)), value * 10.0**shift)


def _power(mark: pl.Expr) -> pl.Expr:
    return pl.when(mark == "%").then(2).when(mark == "‰").then(3)


def _unbracketed(tidied: pl.Expr) -> pl.Expr:
    text = tidied.str.replace_all(r"[()\[\]]", " ").str.replace_all(" +", " ")
    return text.str.replace(_LEVEL, "${1} ").str.replace_all(" +", " ").str.strip_chars(" ")


def _limits(unit: int, *marks: str) -> dict[str, pl.Expr]:
    """The limits that a pattern with `_RANGE` found, as fractions."""
    power = _power(pl.coalesce(map(pl.field, ("lower_mark", "upper_mark", *marks)))).fill_null(unit)
    return {end: _in_unit(pl.field(end), power, 0) for end in ("lower", "upper")}


def rate(tidied: pl.Expr, unit: int) -> pl.Expr:
    """A cell such as ``95%``, ``27/30`` or ``96.7% (95% CI 91.8-99.1)``, as a struct.

    `value` is in the column's unit, which is 0 for fractions, 2 for percent and so on. `lower` and
    `upper` are fractions, and `hits` and `size` are the two sides of a fraction. `value` is null
    where the cell cannot be read, or where its percentage and its fraction disagree.
    """
    printed, power = pl.field("value"), _power(pl.field("mark"))
    hits, size = (
        pl.coalesce(pl.field(name), pl.field(f"{name}_after"))
        .str.replace_all("[,.']", "")
        .cast(pl.Float64, strict=False)
        for name in ("hits", "size")
    )
    decimals = printed.str.extract(r"[.,]([0-9]+)").str.len_bytes().fill_null(0).cast(pl.Float64)
    last_digit = pl.lit(0.1) ** (decimals + (power - unit).fill_null(0))
    number, fraction = _in_unit(printed, power, unit), hits * 10**unit / size
    agrees = printed.is_null() | ((number - fraction).abs() <= last_digit)
    twice = pl.field("hits").is_not_null() & pl.field("hits_after").is_not_null()
    value = pl.when(size.is_null()).then(number).when(agrees & ~twice).then(fraction)
    parts = _unbracketed(tidied).str.extract_groups(_RATE)
    return parts.struct.with_fields(value=value, hits=hits, size=size, **_limits(unit, "mark"))


def limits(tidied: pl.Expr, unit: int) -> pl.Expr:
    """A cell such as ``85,5 - 95,5`` or ``(74.4%; 96.5%)``: a struct of `lower` and `upper`."""
    parts = _unbracketed(tidied).str.extract_groups(f"^{_RANGE}$")
    return parts.struct.with_fields(**_limits(unit)).struct.with_fields(value=pl.field("lower"))


def number(tidied: pl.Expr, decimal: str | None, *, signs: bool) -> pl.Expr:
    """A count, score or weight, which may have thousands separators or, with `signs`, end in %.

    `decimal` settles ``8,000`` and ``8.000``: the mark that it names is a decimal mark there, and
    the other separates thousands. With None, both separate thousands.
    """
    bare = tidied
    for marks, pattern in _GROUPED.items():
        grouped = tidied.str.contains(pattern)
        if marks == decimal:
            grouped &= ~is_ambiguous(tidied, marks)
        bare = pl.when(grouped).then(tidied.str.replace_all(f"[{marks}]", "")).otherwise(bare)
    if not signs:
        return plain_number(bare)
    return _in_unit(bare.str.replace(" ?[%‰]$", ""), _power(tidied.str.tail(1)), 0)
