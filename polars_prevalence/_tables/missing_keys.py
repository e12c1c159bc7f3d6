"""Text that stands for a missing value among groups and ids, such as R's ``NA``."""

from __future__ import annotations

import re

import polars as pl

from polars_prevalence._errors import PrevalenceError, listing, log, warn
from polars_prevalence._graph.inputs import MISSING_KEY
from polars_prevalence._tables.frames import is_text

_PLACE = re.compile(r"region|countr|continent|nation|market|territor|geo", re.IGNORECASE)
_CODE = r"^\s*[A-Z]{2,5}\s*$"  # such as EU or APAC


def missing_as_null(keys: pl.Series, name: str, *, is_group: bool) -> pl.Series:
    """Return the keys with null for blanks and for markers such as NA, and say so.

    Among places or codes, NA may be North America or Namibia. A group's results are the same under
    either name, so there it stays, with a warning. Where a null would change them, this raises.
    """
    if not is_text(keys.dtype):
        return keys
    distinct = keys.unique().drop_nulls().cast(pl.String).sort()
    is_marker = distinct.str.contains(MISSING_KEY)
    markers = distinct.filter(is_marker)
    others = distinct.filter(~is_marker)
    is_na = markers.str.strip_chars() == "NA"
    if is_na.any() and (_PLACE.search(name) or (len(others) and others.str.contains(_CODE).all())):
        question = f"is 'NA' in {name!r} a real value, or a missing one?"
        if not is_group:
            raise PrevalenceError(
                f"{question} If real, spell it otherwise, as in 'N.Am.'; if missing, leave it blank"
            )
        warn(f"{question} It is kept as a group. If it is missing, leave it blank")
        markers = markers.filter(~is_na)
    words = markers.filter(markers.str.strip_chars() != "")
    if len(words):
        log.warning(
            "%s in %r: taken as missing. If that is a real value, spell it otherwise",
            listing(words),
            name,
        )
    if markers.is_empty():
        return keys
    is_kept = ~keys.cast(pl.String).is_in(markers.implode())
    return pl.select(pl.when(is_kept).then(keys).alias(keys.name)).to_series()
