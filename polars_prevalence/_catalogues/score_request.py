"""The arguments of `score`, checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._limits.requests import PanelRequest
from polars_prevalence._tables.roles import Columns, Percent


@dataclass(frozen=True, kw_only=True)
class ScoreRequest(PanelRequest):
    """The arguments of `score`, which says what they mean, and three more that file jobs set."""

    prevalence: Prevalence = None
    columns: Columns = None
    percent: Percent = None
    strict: bool = True
    counts_from_rates: bool = False  # the file reader took the counts from rates such as 27/30
    headers: Mapping[str, str] = field(default_factory=dict)  # of the file, for added columns
    reserved: frozenset[str] = frozenset()  # names, in lower case, that other files have taken
