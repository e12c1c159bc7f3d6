"""Find the columns that hold the confidence limits of a rate, an error rate or the prevalence.

Here that estimate is called the *quantity*. A file gives its limits in one of three layouts, which
are tried in this order:

1. Two columns that name the quantity: "fpr_lower" and "fpr_upper".
2. Two columns that do not name it, but come right after it: "Lower" and "Upper".
3. One column with both limits in each cell: "Sensitivity 95% CI", or "95% CI" right after it.

Headers are compared in *normalized* form, in which "Sens. lower (%)" is "senslower".
"""

from __future__ import annotations

import re
from collections.abc import Collection

from polars_prevalence._files.read.columns.file_headers import ABBREVIATIONS, ERROR_RATE_NAMES
from polars_prevalence._tables.header_words import (
    LIMIT_WORDS,
    PER,
    bare_end,
    normalized_header,
    says_interval,
)
from polars_prevalence._tables.roles import Role, all_names

# Normalizing removes "95% CI" from a header. These are the words for an interval that it leaves.
_INTERVAL_WORDS = re.compile(
    r"\d*(?:iges)?(?:vertrauens|konfidenz)?intervall?"  # "95% interval", in English or German
    r"|limits"
    r"|\d+$"  # the number that a repeated header was given, as in "95% CI_2"
)


def limit_roles(quantity: str) -> tuple[str, str]:
    """Return the roles of a quantity's two limits, such as "fpr_lower" and "fpr_upper"."""
    return f"{quantity}_lower", f"{quantity}_upper"


def both_limits_role(quantity: str) -> str:
    """Return the role of a column that has both of a quantity's limits in each cell."""
    return f"{quantity}_limits"


def _aliases_of(quantity: str, quantity_column: str) -> set[str]:
    """Return the normalized names by which the header of a limit may refer to its quantity.

    For the sensitivity, they include "sens", "se", and the header of the quantity's own column.
    """
    if quantity in ERROR_RATE_NAMES:
        return set(ERROR_RATE_NAMES[quantity])
    role = Role(quantity)
    own_name = _normalized_without_unit(quantity_column)
    if role is Role.PREVALENCE and own_name not in all_names(role):
        # The user chose a column such as "urban". Then "prevalence_lower" is another's limit.
        return {own_name}
    return {own_name, *all_names(role), *ABBREVIATIONS[role]}


def find_limit_columns(
    quantity: str, quantity_column: str, columns: list[str], unused: list[str]
) -> list[str]:
    """Return a quantity's lower and upper columns, the one column that has both, or none."""
    aliases = _aliases_of(quantity, quantity_column)
    # If an unused column is headed "SE", then "SE lower" belongs to it, and not to the sensitivity.
    unambiguous = aliases - {_normalized_without_unit(name) for name in unused}
    lower = [name for name in unused if _is_limit_of(name, unambiguous, "lower")]
    upper = [name for name in unused if _is_limit_of(name, unambiguous, "upper")]
    if len(lower) == len(upper) == 1:
        return lower + upper

    next_position = columns.index(quantity_column) + 1
    next_two = columns[next_position : next_position + 2]
    if [bare_end(name) for name in next_two] == ["lower", "upper"]:
        return next_two

    for position, name in enumerate(columns):
        if name == quantity_column or not _mentions_an_interval(name):
            continue
        # This is "sensitivity" for "Sensitivity 95% CI", and empty for "95% CI".
        named_quantity = _INTERVAL_WORDS.sub("", _normalized_without_unit(name))
        if named_quantity in aliases or (not named_quantity and position == next_position):
            return [name]
    return []


def find_unexplained_limits(columns: list[str], used: Collection[str]) -> list[str]:
    """Return the unused columns that look like limits, so that a note can point them out.

    Those that belong to another unused column are left out: "ppv_lower" is explained by "ppv".
    """
    unused = [name for name in columns if name not in used]
    possible_limits = [name for name in unused if _looks_like_a_limit(name)]
    others = {_normalized_without_unit(name) for name in unused if name not in possible_limits} - {
        ""
    }
    return [
        name
        for name in possible_limits
        if _normalized_without_unit(name) not in others
        and not any(_is_limit_of(name, others, end) for end in ("lower", "upper"))
    ]


def _is_limit_of(header: str, aliases: Collection[str], end: str) -> bool:
    """Whether a header is an alias together with a word for the `end`, "lower" or "upper".

    The word may come last, as in "fpr_lcl", or first, as in "Lower FPR".
    """
    normalized = _normalized_without_unit(header)
    return any(
        rest != normalized and rest in aliases
        for word in LIMIT_WORDS[end]
        for rest in (normalized.removesuffix(word), normalized.removeprefix(word))
    )


def _looks_like_a_limit(header: str) -> bool:
    """Whether a header mentions an interval, or has a word such as "lower" or "UCL"."""
    words = set(re.findall("[a-z]+", header.casefold()))
    has_limit_word = not words.isdisjoint([*LIMIT_WORDS["lower"], *LIMIT_WORDS["upper"]])
    return has_limit_word or _mentions_an_interval(header)


def _mentions_an_interval(header: str) -> bool:
    """Whether a header has "95% CI" or the like, or just the word "interval" or "limits"."""
    return says_interval(header) or bool(re.search("interval|limits", header.casefold()))


def _normalized_without_unit(header: str) -> str:
    """Normalize a header, and remove any unit such as "per 1,000"."""
    return normalized_header(PER.sub("", header))
