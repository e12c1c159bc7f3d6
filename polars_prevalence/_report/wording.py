"""Plain words for the page's readers, who see neither the table's columns nor our options."""

from __future__ import annotations

import re

CAUTION_OF_FIT = {
    "ok": "",
    "boundary": "the studies are too few or too alike to show how they differ",
    "large_tau": "the studies hardly agree",
    "separated": "a rate is 100% or 0% in every study, so its limits may be too narrow",
    "one_study": "there is only one study",
    "failed": "the studies could not be pooled",
}
"""What each value of `pool`'s column `fit` means."""

# A pattern in a note for the analyst, and what stands in its place on the page.
_REWORDINGS = {
    r"\bare null\b": "are left blank",
    r"\bgot nulls\b": "got no figures",
    r"\. `model=.*": "",
    r": leave out `study=`.*": "",
    r"`study=` takes": "the model takes",
    r"`study=` names": "the source names",
    r"`at=` goes": "the comparison goes",
}


def for_readers(note: str) -> str:
    """Reword a note or a warning, leaving out its advice about options."""
    for pattern, words in _REWORDINGS.items():
        note = re.sub(pattern, words, note)
    return note
