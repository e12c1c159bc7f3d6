"""How the rows of a table were sampled."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import cast

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError
from polars_prevalence._graph.inputs import Input, check_flags

CLUSTER = "cluster"
STRATUM = "stratum"
STRATUM_SIZE = "stratum_size"


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampling:
    """The sampling design of some rows, as the caller described it.

    Each public function makes one from its keywords, and passes it on whole. The default describes
    independent rows that all had the same chance of being sampled.
    """

    weight: Input | None = None
    frequency: bool = False  # whether a weight counts identical rows, and is no sampling weight
    cluster: Input | None = None
    strata: Input | None = None

    def __post_init__(self) -> None:
        check_flags(frequency=self.frequency)
        if self.frequency and self.weight is None:
            raise OptionError("`frequency=True` says what the weights mean: give `weight=` too")
        for role, ids in (("cluster", self.cluster), ("strata", self.strata)):
            if isinstance(cast(object, ids), list | tuple):
                raise ArgumentTypeError(
                    f"{role} must be one column, got {ids!r}: for several, give pl.struct({ids!r})"
                )

    @property
    def has_sampling_weights(self) -> bool:
        """Whether a row is still one observation, however large its weight."""
        return self.weight is not None and not self.frequency

    @property
    def is_clustered(self) -> bool:
        """Whether variances come from clusters. Under strata alone, each row is a cluster."""
        return self.cluster is not None or self.strata is not None

    @property
    def keywords(self) -> dict[str, object]:
        """The caller's keywords, to be printed. Those left at their defaults are None."""
        return {
            "weight": self.weight,
            "frequency": self.frequency or None,
            "cluster": self.cluster,
            "strata": self.strata,
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class CheckedSampling:
    """A sampling design as expressions, each with one checked value for each row."""

    weight: pl.Expr | None = None
    squared_weight: pl.Expr | None = None
    """The square of a sampling weight, which intervals need. It is None for frequency weights.

    It is kept apart from the weight because `evaluate` merges rows that are alike. Two rows that
    weigh 2 and 3 become one with a `weight` of 5, and a `squared_weight` of 4 + 9, not 25.
    """
    cluster: pl.Expr | None = None
    stratum: pl.Expr | None = None
    stratum_size: pl.Expr | None = None
    """The number of clusters in the row's stratum, counted in the whole sample.

    An aggregation sees only its own group's rows, so it cannot count them. To have a variance
    under strata, it needs the column that `cluster_evidence.stratum_sizes` gives.
    """
    identity: Hashable = None
    """Equal for two designs that were read from the same inputs."""

    @property
    def has_sampling_weights(self) -> bool:
        """Whether a row is still one observation, however large its weight."""
        return self.squared_weight is not None

    @property
    def is_clustered(self) -> bool:
        """Whether variances come from clusters. Under strata alone, each row is a cluster."""
        return self.cluster is not None or self.stratum is not None

    @property
    def has_frequencies(self) -> bool:
        """Whether a row stands for as many identical rows as its weight."""
        return self.weight is not None and not self.has_sampling_weights

    @property
    def columns(self) -> dict[str, pl.Expr]:
        """The weight, cluster, stratum and stratum size by those names, as far as there are any."""
        columns = {"weight": self.weight, CLUSTER: self.cluster, STRATUM: self.stratum}
        if self.stratum is not None:
            columns[STRATUM_SIZE] = self.stratum_size
        return {name: column for name, column in columns.items() if column is not None}
