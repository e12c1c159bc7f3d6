"""The headers that are known in files only, spelt as `normalized_header` spells them.

Taking one of these for a role is a guess that has to be noted, which a function on frames does not
do. The names that frames share with files are in `_tables/roles/headers.py`.
"""

from __future__ import annotations

import itertools

from polars_prevalence._tables.roles import Role

ERROR_RATE_NAMES = {
    "fnr": ("fnr", "falsenegativerate", "1sensitivity", "1sens", "100sensitivity"),
    "fpr": ("fpr", "falsepositiverate", "1specificity", "1spec", "100specificity"),
}
"""The two error rates. "1 - Specificity" is `1specificity`."""


def _alone_or_paired(*names: str) -> set[str]:
    """Each name, and any two in a row, as in "Positive Percent Agreement (PPA)"."""
    pairs = {first + second for first, second in itertools.permutations(names, 2)}
    return pairs.union(names)


# "Percent" is not here, because normalizing takes it for the unit and removes it.
AGREEMENT_NAMES = {
    Role.SENSITIVITY: _alone_or_paired(
        "ppa", "positiveagreement", "positivepercentageagreement", "sensitivity"
    )
    - {"sensitivity"},
    Role.SPECIFICITY: _alone_or_paired(
        "npa", "negativeagreement", "negativepercentageagreement", "specificity"
    )
    - {"specificity"},
}
"""Positive and negative percent agreement: the two rates, against an imperfect comparator."""

ABBREVIATIONS = {
    Role.SENSITIVITY: {"se", "sn"},
    Role.SPECIFICITY: {"sp"},
    Role.PREVALENCE: {"prev"},
}
"""Too short to be trusted alone: "SE" is also a standard error, and "prev" may be "previous"."""

RATE_NAMES = {
    rate: AGREEMENT_NAMES[rate] | ABBREVIATIONS[rate] | {"clinical" + rate, "diagnostic" + rate}
    for rate in AGREEMENT_NAMES
}
"""These are taken only if that gives a table both its rates."""


def _size_names(sign: str, *groups: str) -> set[str]:
    """Names such as "Total Positives", "Reference positive" and "Total cases"."""
    names = {f"total{group}" for group in groups}
    for word in ("total", "reference", "ref", "comparator", "condition", "disease"):
        names.update([word + sign, word + sign + "s", word + sign[:3]])
    return names | {name + "n" for name in names}  # "Total positive (n)"


SIZE_NAMES = {
    Role.CASES: _size_names("positive", "cases", "diseased"),
    Role.CONTROLS: _size_names("negative", "controls", "nondiseased", "healthy"),
}
"""The numbers of people with and without the condition."""

ALL_FILE_NAMES = frozenset[str]().union(
    *ERROR_RATE_NAMES.values(), *RATE_NAMES.values(), *SIZE_NAMES.values()
)
