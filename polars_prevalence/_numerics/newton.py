"""Newton's method, for many small, independent maximisations at once.

Every array has a row for each problem.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol, Self

import numpy as np

from polars_prevalence._numerics.arrays import Booleans, Floats, Integers

_MOST_STEPS = 150
_MOST_SHORTENINGS = 25
_LONGEST_STEP = 2.0  # in any one parameter
_LEAST_CURVATURE = 1e-7
_DATA_AT_ONCE = 8000  # so that the arrays stay in the cache
_DIFFERENCE = 1e-6  # the change in a parameter by which the gradient is differentiated
# A problem is finished when one more step promises to raise its value by less than this.
_NEGLIGIBLE_RISE = 1e-15


class Problems(Protocol):
    """Functions to maximise, one for each row of parameters."""

    @property
    def data_size(self) -> int:
        """The length of the arrays that a gradient is computed on."""

    def value_and_gradient(self, parameters: Floats) -> tuple[Floats, Floats]: ...
    def gradient(self, parameters: Floats) -> Floats: ...
    def select(self, problems: Integers, /) -> Self: ...


class Curvature(NamedTuple):
    """Minus the Hessian, as its eigenvalues and its eigenvectors (the columns of `axes`)."""

    sizes: Floats
    axes: Floats

    def newton_step(self, gradient: Floats) -> Floats:
        """Return (-Hessian)⁻¹·gradient, with the eigenvalues made positive to go uphill."""
        along_axes = np.einsum("pij,pi->pj", self.axes, gradient)
        along_axes /= np.maximum(abs(self.sizes), _LEAST_CURVATURE)
        return np.asarray(np.einsum("pij,pj->pi", self.axes, along_axes))

    def promised_rise(self, gradient: Floats) -> Floats:
        """Return how much a Newton step would raise the value, if the function were quadratic."""
        return np.asarray((gradient * self.newton_step(gradient)).sum(axis=1) / 2)


class _Point(NamedTuple):
    parameters: Floats
    value: Floats
    gradient: Floats


def curvature_at(
    problems: Problems, parameters: Floats, gradient: Floats, *, central: bool
) -> Curvature:
    """Find the curvature by differences of the gradient.

    Central differences take twice as long as forward ones, and are far more accurate.
    """
    changes = np.eye(parameters.shape[1]) * _DIFFERENCE
    ahead = _gradients_after(problems, parameters, changes)
    if central:
        behind = _gradients_after(problems, parameters, -changes)
        slopes = (behind - ahead) / (2 * _DIFFERENCE)
    else:
        slopes = (gradient - ahead) / _DIFFERENCE
    matrices = slopes.transpose(1, 0, 2)
    symmetric = np.nan_to_num(matrices + matrices.transpose(0, 2, 1)) / 2
    return Curvature(*np.linalg.eigh(symmetric))


def _gradients_after(problems: Problems, parameters: Floats, changes: Floats) -> Floats:
    """Return the gradients after each change, with the shape (changes, problems, parameters).

    Small problems are copied, to take several changes in one call: NumPy's time is then mostly the
    cost of a call.
    """
    count, width = parameters.shape
    at_once = _DATA_AT_ONCE // problems.data_size
    if at_once < 2:
        return np.array([problems.gradient(parameters + change) for change in changes])
    gradients = []
    for first in range(0, len(changes), at_once):
        changed = parameters + changes[first : first + at_once, None]
        copies = problems.select(np.tile(np.arange(count), len(changed)))
        gradients.append(copies.gradient(changed.reshape(-1, width)).reshape(changed.shape))
    return np.concatenate(gradients)


def maximise(problems: Problems, start: Floats, *, central: bool) -> tuple[Floats, Floats]:
    """Return the parameters of the peak that each problem reaches from its start, and its value.

    A problem leaves the calculation as soon as it is finished. `central` is as in `curvature_at`.
    """
    point = _Point(start, *problems.value_and_gradient(start))
    peaks = start.copy()
    values = point.value.copy()
    unfinished = np.arange(len(start))
    for _ in range(_MOST_STEPS):
        curvature = curvature_at(problems, point.parameters, point.gradient, central=central)
        step = curvature.newton_step(point.gradient)
        step *= _LONGEST_STEP / np.maximum(abs(step).max(axis=1, keepdims=True), _LONGEST_STEP)
        point, moved = _step_uphill(problems, point, step)
        peaks[unfinished] = point.parameters
        values[unfinished] = point.value

        going_on = np.flatnonzero(
            moved & (curvature.promised_rise(point.gradient) > _NEGLIGIBLE_RISE)
        )
        if not going_on.size:
            break
        problems = problems.select(going_on)
        point = _Point._make(part[going_on] for part in point)
        unfinished = unfinished[going_on]
    return peaks, np.nan_to_num(values, nan=-np.inf)


def _step_uphill(problems: Problems, old: _Point, step: Floats) -> tuple[_Point, Booleans]:
    """Take each step, cut to a third as often as it takes for the value not to fall.

    Return the new points, and which problems moved.
    """
    new = _Point._make(part.copy() for part in old)
    rounding = 1e-12 * abs(old.value)
    moved = np.zeros(len(step), dtype=bool)
    for _ in range(_MOST_SHORTENINGS):
        trying = np.flatnonzero(~moved)
        if not trying.size:
            break
        subset = problems.select(trying) if moved.any() else problems
        parameters = old.parameters[trying] + step[trying]
        value, gradient = subset.value_and_gradient(parameters)
        rose = value >= old.value[trying] - rounding[trying]
        accepted = trying[rose]
        new.parameters[accepted] = parameters[rose]
        new.value[accepted] = value[rose]
        new.gradient[accepted] = gradient[rose]
        moved[accepted] = True
        step = step / 3
    return new, moved
