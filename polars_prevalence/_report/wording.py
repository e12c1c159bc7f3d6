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

# Each pattern in a note for the analyst, and what replaces it on the page. They apply in order.
_REWORDINGS = {
    r"\bare null\b": "are left blank",
    r"\bgot nulls\b": "got no figures",
    r"[.:] [\w ]*`\w+=.*": "",  # closing advice, such as ": leave out `study=` for ..."
    r": write alike those that are one": ", although they are spelt almost alike",
    r"`study=` names": "the source names",
    r"`at=`": "the comparison",
}


def for_readers(note: str, file_names: tuple[str, ...] = ()) -> str:
    """Reword a note or a warning as a sentence, leaving out its advice about options.

    A note that starts with one of the files' names keeps that name's spelling.
    """
    for pattern, words in _REWORDINGS.items():
        note = re.sub(pattern, words, note)
    if not note.startswith(file_names):
        note = note[:1].upper() + note[1:]
    return f"{note.removesuffix('.')}."
