"""The choices of model that `pool` takes, checked."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias, get_args

from polars_prevalence._errors import OptionError
from polars_prevalence._graph.inputs import check_flags, read_confidence
from polars_prevalence._numerics.bivariate import Model
from polars_prevalence._tables.columns import Column

Variances: TypeAlias = Literal["shared", "separate"]
Quantile: TypeAlias = Literal["t", "normal"]
At: TypeAlias = float | str | Iterable[float] | Iterable[str] | None


@dataclass(frozen=True, kw_only=True)
class PoolOptions:
    """The options of `pool`, which says what each one means, with their defaults and checks.

    `report`, `plot.forest`, `plot.sroc` and the commands take the same options.
    """

    covariate: Column | None = None
    study: Column | None = None
    at: At = None
    variances: Variances = "shared"
    model: Model = "bivariate"
    quantile: Quantile = "t"
    confidence: float = 0.95
    strict: bool = True

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> PoolOptions:
        """Pick these options out of a function's arguments, which it gives as ``locals()``."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})

    def __post_init__(self) -> None:
        _check_choice("variances", self.variances, get_args(Variances))
        _check_choice("model", self.model, get_args(Model))
        _check_choice("quantile", self.quantile, get_args(Quantile))
        check_flags(strict=self.strict)
        object.__setattr__(self, "confidence", read_confidence(self.confidence))
        if self.covariate is None and self.at is not None:
            raise OptionError(
                "`at=` gives values of a covariate: name its column with `covariate=`"
            )
        if self.covariate is None and self.variances == "separate":
            raise OptionError(
                '`variances="separate"` is for the levels of a covariate: name its column with '
                "`covariate=`"
            )

    @property
    def has_random_effects(self) -> bool:
        return self.model != "fixed"

    @property
    def quantile_used(self) -> Quantile:
        """Student's t allows for estimating τ. The fixed model has no τ, so it takes the normal."""
        return self.quantile if self.has_random_effects else "normal"


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise OptionError(f"`{name}=` must be one of {', '.join(choices)}, got {value!r}")
