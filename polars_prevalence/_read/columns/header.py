"""Find the header among a file's first rows, and the wanted columns in it."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from polars_prevalence._errors import PrevalenceError, listing, prefixed
from polars_prevalence._read.options import JOINT, MAX_COLUMNS, LimitUse, ReadOptions
from polars_prevalence._read.raw_table import Note
from polars_prevalence._tables.header_words import PER, bare_end, normalized_header, says_interval
from polars_prevalence._tables.roles import (
    CELLS_OF,
    COUNTS,
    LIMITS,
    POOLED,
    RATES,
    SIZES,
    VARIANCE_OF,
    Ends,
    Role,
    Roles,
    all_names,
    usual_names,
)

COMPLEMENTS = {Role.SENSITIVITY: "fnr", Role.SPECIFICITY: "fpr"}
_COMPLEMENT_NAMES = {
    "fnr": ("fnr", "falsenegativerate", "1sensitivity", "1sens", "100sensitivity"),
    "fpr": ("fpr", "falsepositiverate", "1specificity", "1spec", "100specificity"),
}

_UNIT = re.compile(
    r"[(\[]? ?(?:(?:in )?(?:%|‰|percent|pct)|per [\d,]+|n|no\.?|#|counts?|numbers?|fraction"
    r"|proportion|ratio|rate|0 ?[-–] ?1|cases|people|persons|patients|samples|tests|units?|text"
    r"|9[059] ?% ?ci) ?[)\]]?"
    r"|[(\[][^\d]*[)\]]"
)


class Header(NamedTuple):
    row: int  # counted from 0
    known: int  # how many of its cells name a column that is wanted
    filled: int


def searched_rows(options: ReadOptions) -> int:
    return 100 + (options.header_row or 0)


@functools.lru_cache(maxsize=8)
def _wanted(expected: tuple[str, ...], named: tuple[str | None, ...]) -> set[str]:
    if expected:
        return set(map(normalized_header, expected))
    own = {normalized_header(name) for name in named if name}
    return own.union(*map(all_names, Role), *_COMPLEMENT_NAMES.values())


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> Header:
    """The row that names the most wanted columns; failing that, the first full one."""
    wanted = _wanted(tuple(options.expected), (*options.columns.values(), *options.numbers))
    candidates = []
    for number, row in enumerate(rows):
        cells = [cell for cell in row if cell.strip()]
        known = len({normalized_header(cell) for cell in cells if len(cell) < 200} & wanted)
        candidates.append(Header(number, known, len(cells)))
    if options.header_row is not None:
        if options.header_row > len(rows):
            raise PrevalenceError(f"there is no row {options.header_row} to be the header")
        return candidates[options.header_row - 1]
    widths = Counter(header.filled for header in candidates if header.filled)
    if not widths:
        raise PrevalenceError("the file is empty")
    usual = max(widths, key=lambda width: (widths[width], width))
    full = next(header for header in candidates if header.filled > usual / 2)
    best = max(
        candidates, key=lambda header: (header.known, header.filled > usual / 2, -header.row)
    )
    # One known word further down is more likely a value than a header.
    return best if best.known > 1 or (best.known and best.row <= full.row + 3) else full


def column_names(cells: Sequence[str]) -> tuple[list[str], set[str]]:
    """Distinct names for a header's cells, and the names that stood more than once."""
    if len(cells) > MAX_COLUMNS:
        raise PrevalenceError(
            f"it has {len(cells):,} columns, over the limit of {MAX_COLUMNS:,}: "
            "check the separator (`separator=`), or save fewer columns"
        )
    given = [cell.strip() or f"column_{number}" for number, cell in enumerate(cells, 1)]
    taken, seen, names = set(given), Counter[str](), []
    for name in given:
        seen[name] += 1
        distinct, number = name, seen[name]
        while seen[name] > 1 and distinct in taken:
            distinct, number = f"{name}_{number}", number + 1
        taken.add(distinct)
        names.append(distinct)
    return names, {name for name, times in seen.items() if times > 1}


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell.strip().casefold()))


def match_name(name: str, names: list[str], role: str = "") -> str:
    """The column that the user means, whatever its case and spacing."""
    if name in names:
        return name
    for key in (lambda text: " ".join(text.casefold().split()), normalized_header):
        found = [other for other in names if key(other) == key(name) and key(name)]
        if len(found) == 1:
            return found[0]
    with prefixed(role):
        raise PrevalenceError(f"there is no column {name!r} among {listing(names)}")


def find_roles(names: list[str], options: ReadOptions, note: Note) -> dict[str, str]:
    """The columns that this run can use: by role, by one of `JOINT`, or by a rate's complement."""
    if options.expected:
        return {}
    given = {role: name and match_name(name, names, role) for role, name in options.columns.items()}
    joint = {role: given.pop(role, None) for role in JOINT}
    for role, rate in JOINT.items():
        lower, upper = LIMITS[rate]
        if given.get(lower) and given.get(lower) == given.get(upper):
            joint[role] = given[lower]
        if joint[role]:
            given |= {lower: None, upper: None}
    roles = Roles([name for name in names if name not in joint.values()], given)
    found: dict[str, str | None] = {role: roles[role] for role in (*COUNTS, *LIMITS)}
    if Role.PREVALENCE not in given and not found[Role.PREVALENCE]:  # as in "Prevalence per 1,000"
        usual = all_names(Role.PREVALENCE)
        found[Role.PREVALENCE] = next(
            (n for n in names if normalized_header(PER.sub("", n)) in usual), None
        )
        like = [name for name in names if any(word in normalized_header(name) for word in usual)]
        if like and not found[Role.PREVALENCE]:
            note(f"{like[0]!r} is not taken as the prevalence (`prevalence={like[0]!r}`)")
    for role, name in found.items():
        if name and role not in given and normalized_header(name) not in usual_names(Role(role)):
            note(f"{role} in {name!r} (`columns={ {role: 'NAME'} }`)")

    counted, rated = (all(map(found.get, group)) for group in (COUNTS, RATES))
    if not (counted or rated):
        sizes = [
            size
            for size, pair in zip(SIZES, CELLS_OF.values(), strict=True)
            if [bool(found[c]) for c in pair].count(True) == 1
            and None not in (given.get(c, "") for c in pair)
        ]
        found |= {size: roles[size] for size in sizes}
    if not any(map(found.get, COUNTS)):
        for rate, other in COMPLEMENTS.items():
            if not found[rate] and rate not in given:
                found[other] = next(
                    (n for n in names if normalized_header(n) in _COMPLEMENT_NAMES[other]), None
                )
    for of in filter(found.get, LIMITS):
        try:
            found |= _limits(of, str(found[of]), names, roles, joint.get(f"{of}_limits"), note)
        except PrevalenceError:
            if options.limits is LimitUse.NEEDED:
                raise
    if options.limits is not LimitUse.UNUSED:
        evidence = (
            *(VARIANCE_OF if found[Role.TP] else ()),
            *(POOLED if roles[Role.LOGIT_COVARIANCE] else ()),
        )
        found |= {role: roles[role] for role in evidence}
    return {role: name for role, name in found.items() if name}


def _limits(
    of: Role, own: str, names: list[str], roles: Roles, joint: str | None, note: Note
) -> dict[str, str | None]:
    """Limits in columns that name the rate, or that name nothing and come right after it."""
    found: dict[str, str | None] = {role: roles[role] for role in LIMITS[of]}
    after = names[names.index(own) + 1 :]
    if any(found.values()) or (not joint and all(role in roles.given for role in LIMITS[of])):
        return found
    if not joint and [bare_end(name) for name in after[:2]] == list(Ends._fields):
        note(f"limits of {of} in {listing(after[:2])} (`columns={ {LIMITS[of].lower: 'NAME'} }`)")
        return dict(zip(LIMITS[of], after, strict=False))
    for name in () if joint else names:
        if name != own and (says_interval(name) or re.search("interval|limits", name.casefold())):
            rest = re.sub(
                r"\d*(?:iges)?(?:vertrauens|konfidenz)?intervall?|limits|\d+$",
                "",
                normalized_header(name),
            )
            if rest in (*all_names(of), normalized_header(own)) or (
                not rest and after[:1] == [name]
            ):
                return {f"{of}_limits": name}
    return {f"{of}_limits": joint}
