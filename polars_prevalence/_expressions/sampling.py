"""How the rows of a table were sampled."""

from __future__ import annotations

from dataclasses import dataclass

from polars_prevalence._errors import OptionError
from polars_prevalence._graph.inputs import Input


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampling:
    """The sampling design of some rows, as the caller described it.

    Each public function makes one from its keywords, and passes it on whole. The default describes
    independent rows that all had the same chance of being sampled.
    """

    weight: Input | None = None
    frequency: bool = False  # whether a weight counts identical rows, and is no sampling weight

    def __post_init__(self) -> None:
        if self.frequency and self.weight is None:
            raise OptionError("`frequency=True` says what the weights mean: give `weight=` too")

    @property
    def has_sampling_weights(self) -> bool:
        """Whether a row is still one observation, however large its weight."""
        return self.weight is not None and not self.frequency
