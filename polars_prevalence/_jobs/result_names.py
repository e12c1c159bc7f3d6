"""Give each result one column name across all the input files.

`score` calls its result ``ppv``, or ``ppv_scored`` if the table has a ``ppv`` already. Where only
some files have one, the column ``ppv`` would hold our result in some rows and theirs in others.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from polars_prevalence._catalogues.plan import ScorePlan
from polars_prevalence._files.read.file_table import FileTable


class ResultColumn(NamedTuple):
    """Where one result is, in the scores of one file."""

    usual_name: str
    name: str
    in_percent: bool  # which it can be only if it is one of the file's own columns


class FileColumns(NamedTuple):
    """The columns in the scores of one file."""

    results: tuple[ResultColumn, ...]
    others: frozenset[str]  # the names of the rest, in lower case

    @classmethod
    def of(cls, table: FileTable, plan: ScorePlan) -> FileColumns:
        """The columns that this plan gives for this file."""
        results = []
        for usual_name, name in plan.results.items():
            is_files_own = name not in plan.terms
            in_percent = is_files_own and usual_name in table.plan.percent
            results.append(ResultColumn(usual_name, name, in_percent))
        others = table.frame.collect_schema().keys() - plan.results.values()
        return cls(tuple(results), frozenset(name.casefold() for name in others))


def names_to_avoid(files: Collection[FileColumns]) -> frozenset[str]:
    """The names, in lower case, that no result may take if each is to mean one thing in all files.

    It is empty if the results have such names already.
    """
    if len(files) < 2:
        return frozenset()
    results = {result for file in files for result in file.results}
    avoided = {name for file in files for name in file.others}
    seen_usual_names = set()
    for result in results:
        if result.usual_name in seen_usual_names:  # two files differ in its name or its unit
            avoided.add(result.usual_name.casefold())
        seen_usual_names.add(result.usual_name)
    if any(result.name.casefold() in avoided for result in results):
        return frozenset(avoided)
    return frozenset()
