"""The headers that each role usually goes by, spelt as `normalized_header` spells them."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from polars_prevalence._tables.header_words import LIMIT_WORDS, normalized_header
from polars_prevalence._tables.roles.definitions import LIMIT_OF, Role

_RATE_NAMES = {
    "sensitivity": ("sensitivity", "sens", "recall", "tpr", "truepositiverate"),
    "specificity": ("specificity", "spec", "tnr", "truenegativerate", "selectivity"),
}
_CELL_NAMES = {
    "tp": ("tp", "truepos", "truepositive", "truepositives"),
    "fp": ("fp", "falsepos", "falsepositive", "falsepositives"),
    "fn": ("fn", "falseneg", "falsenegative", "falsenegatives"),
    "tn": ("tn", "trueneg", "truenegative", "truenegatives"),
}
# German, French and Spanish names, and rarer English ones, separated by spaces.
_OTHER_NAMES = {
    "tp": "rp richtigpositiv richtigpositive vp vraispositifs verdaderospositivos",
    "fp": "falschpositiv falschpositive fauxpositifs falsospositivos",
    "fn": "falschnegativ falschnegative fauxnegatifs falsosnegativos",
    "tn": "rn richtignegativ richtignegative vn vraisnegatifs verdaderosnegativos",
    "sensitivity": "ppa sensitivitat sensitivitaet sensibilite sensibilidad",
    "specificity": "npa spezifitat spezifitaet specificite especificidad",
    "prevalence": "pravalenz praevalenz prevalencia",
    "cases": "ncases diseased ndiseased",
    "controls": "ncontrols nondiseased nnondiseased healthy",
}
# Words that may follow a name, as in "Sensitivity estimate".
_ESTIMATE_WORDS = ("estimate", "est", "pointestimate", "value")


@functools.cache
def usual_names(role: Role) -> frozenset[str]:
    """Return the common English names of a role."""
    if role in _CELL_NAMES:
        names: set[str] = set()
        for name in _CELL_NAMES[role]:
            names.update([name, name + "n", "n" + name])  # "TP", "TP (n)" and "n_tp"
        return frozenset(names)
    if role in LIMIT_OF:
        quantity, end = LIMIT_OF[role]
        return limit_names(usual_names(quantity), end)
    if role in _RATE_NAMES:
        return frozenset(_RATE_NAMES[role])
    return frozenset([normalized_header(role)])


@functools.cache
def all_names(role: Role) -> frozenset[str]:
    """Return the usual names of a role, and the rarer ones that count if no usual one is there.

    The rarer ones are those of other languages, a name followed by a word such as "estimate", and
    two names in a row, as in "True Positive (TP)".
    """
    if role in LIMIT_OF:
        quantity, end = LIMIT_OF[role]
        return limit_names(all_names(quantity), end)
    names = usual_names(role).union(_OTHER_NAMES.get(role, "").split())
    endings = (*names, *_ESTIMATE_WORDS)
    return names.union(name + ending for name in names for ending in endings)


def limit_names(quantity_names: Iterable[str], end: str) -> frozenset[str]:
    """Return the names of a quantity's "lower" or "upper" limit, such as "senslcl" or "lowsens"."""
    names: set[str] = set()
    for name in quantity_names:
        for word in LIMIT_WORDS[end]:
            names.update([name + word, word + name])
    return frozenset(names)
