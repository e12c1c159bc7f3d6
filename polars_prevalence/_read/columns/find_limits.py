"""Find the columns that hold the confidence limits of a rate or of the prevalence."""

from __future__ import annotations

import re
from collections.abc import Collection

from polars_prevalence._read.columns.file_headers import ABBREVIATIONS, ERROR_RATE_NAMES
from polars_prevalence._tables.header_words import (
    LIMIT_WORDS,
    PER,
    bare_end,
    normalized_header,
    says_interval,
)
from polars_prevalence._tables.roles import Role, all_names

# What a normalized header may say about an interval: "interval", "95igesvertrauensintervall",
# "limits", or the final "2" that a repeated header was given.
_INTERVAL_WORDS = re.compile(r"\d*(?:iges)?(?:vertrauens|konfidenz)?intervall?|limits|\d+$")


def limit_roles(quantity: str) -> tuple[str, str]:
    """The roles of the lower and the upper limit of a rate, an error rate or the prevalence."""
    return f"{quantity}_lower", f"{quantity}_upper"


def both_limits_role(quantity: str) -> str:
    """The role of a column that has both those limits in each cell."""
    return f"{quantity}_limits"


def _subject(header: str) -> str:
    """A normalized header without a unit such as "per 1,000"."""
    return normalized_header(PER.sub("", header))


def names_for(quantity: str, header: str) -> set[str]:
    """The names by which a limit's header may refer to a quantity that stands under `header`."""
    if quantity in ERROR_RATE_NAMES:
        return set(ERROR_RATE_NAMES[quantity])
    role = Role(quantity)
    own = _subject(header)
    if role is Role.PREVALENCE and own not in all_names(role):
        return {own}  # a table may hold several prevalences, each with limits of its own
    return {own, *all_names(role), *ABBREVIATIONS[role]}


def find_named_limits(free_columns: list[str], quantity_names: set[str]) -> list[str] | None:
    """The two columns that are named like "fpr_lower" and "fpr_upper", if just two are.

    "SE lower" is not taken if another of the columns is "SE", whose limit it would be.
    """
    stems = quantity_names - {_subject(name) for name in free_columns}
    found = []
    for end in LIMIT_WORDS:
        matches = [name for name in free_columns if _is_limit_of(name, stems, end)]
        if len(matches) != 1:
            return None
        found.append(matches[0])
    return found


def _is_limit_of(header: str, stems: Collection[str], end: str) -> bool:
    """Whether a header is one of `stems`, before or after a word for the lower or upper `end`."""
    subject = _subject(header)
    for word in LIMIT_WORDS[end]:
        if subject.endswith(word) and subject.removesuffix(word) in stems:
            return True
        if subject.startswith(word) and subject.removeprefix(word) in stems:
            return True
    return False


def find_limits_by_position(names: list[str], header: str) -> list[str] | None:
    """The two columns after `header`, if they are named "lower" and "upper" and nothing else."""
    position = names.index(header)
    next_two = names[position + 1 : position + 3]
    return next_two if [bare_end(name) for name in next_two] == ["lower", "upper"] else None


def find_both_limits(names: list[str], header: str, quantity_names: set[str]) -> str | None:
    """A column like "Sensitivity 95% CI", or a bare "95% CI" that comes next after `header`."""
    next_position = names.index(header) + 1
    for position, name in enumerate(names):
        if name == header or not _names_an_interval(name):
            continue
        subject = _INTERVAL_WORDS.sub("", _subject(name))
        if subject in quantity_names or (not subject and position == next_position):
            return name
    return None


def _names_an_interval(header: str) -> bool:
    return says_interval(header) or bool(re.search("interval|limits", header.casefold()))


def stray_limits(names: list[str], used: Collection[str]) -> list[str]:
    """The unused columns that look like limits, but not like those of another unused column.

    So "ppv_lower" is not stray beside "ppv".
    """
    unused = [name for name in names if name not in used]
    like_limits = [name for name in unused if _looks_like_a_limit(name)]
    others = {_subject(name) for name in unused if name not in like_limits} - {""}
    return [
        name
        for name in like_limits
        if _subject(name) not in others
        and not any(_is_limit_of(name, others, end) for end in LIMIT_WORDS)
    ]


def _looks_like_a_limit(header: str) -> bool:
    """Whether a header names an interval, or has a word such as "lower" or "UCL"."""
    words = set(re.findall("[a-z]+", header.casefold()))
    has_limit_word = not words.isdisjoint([*LIMIT_WORDS["lower"], *LIMIT_WORDS["upper"]])
    return has_limit_word or _names_an_interval(header)
