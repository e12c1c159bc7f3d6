"""The arguments of `score`, checked."""

from __future__ import annotations

from dataclasses import dataclass

from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._limits.requests import PanelRequest
from polars_prevalence._tables.roles import Columns, Percent


@dataclass(frozen=True, kw_only=True)
class ScoreRequest(PanelRequest):
    """The arguments of `score`, which says what they mean, and two more that file jobs set."""

    prevalence: Prevalence = None
    columns: Columns = None
    percent: Percent = False
    strict: bool = True
    counts_from_rates: bool = False  # the file reader took the counts from rates such as 27/30
    reserved: frozenset[str] = frozenset()  # names, in lower case, that other files have taken
