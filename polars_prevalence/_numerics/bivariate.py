"""The bivariate binomial model, fitted to many groups of studies at once.

A study's logits of sensitivity and specificity are μ + Lv, with v standard normal. The parameters
of a group are (μ₁, μ₂, L₁₁, L₂₁, L₂₂), and Newton's method maximises the Laplace likelihood. L is
left unbounded: its signs do not matter, and a boundary is then an ordinary stationary point.
"""

from __future__ import annotations

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

_STARTS = ((1.0, 0.0, 1.0), (0.4, -0.3, 0.3), (0.5, 0.8, 0.5))  # the surface can have two peaks
_STUDIES_AT_ONCE = 3000  # so that the arrays stay in the cache
_MOST_STEPS, _LONGEST_STEP, _FLAT = 150, 2.0, 1e-7


class Fit(NamedTuple):
    parameters: Floats  # a row of five for each group
    covariance: Floats  # of μ: 2 by 2 for each group
    log_likelihood: Floats
    converged: NDArray[np.bool_]


class _Studies:
    """The studies of some groups, side by side. Arrays have a row for each of the two rates."""

    def __init__(
        self, hits: Floats, people: Floats, sizes: NDArray[np.intp], modes: Floats
    ) -> None:
        self.hits, self.people, self.sizes, self.modes = hits, people, sizes, modes
        self._starts = np.cumsum(sizes) - sizes

    def only(self, groups: NDArray[np.bool_]) -> _Studies:
        kept = np.repeat(groups, self.sizes)
        return _Studies(
            self.hits[:, kept], self.people[:, kept], self.sizes[groups], self.modes[:, kept]
        )

    def by_group(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, axis=-1)

    def likelihood(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Each group's log likelihood, less a constant, and its gradient."""
        m1, m2, a, b, c = np.repeat(parameters.T, self.sizes, axis=1)
        v = self.modes
        for _ in range(100):  # each study's most likely v, from where it last was
            logits = np.array([m1 + a * v[0], m2 + b * v[0] + c * v[1]])
            p = 1 / (1 + np.exp(-logits))
            r, w = self.hits - self.people * p, self.people * p * (1 - p)
            h11, h12, h22 = 1 + a * a * w[0] + b * b * w[1], b * c * w[1], 1 + c * c * w[1]
            determinant = h11 * h22 - h12 * h12
            i11, i12, i22 = h22 / determinant, -h12 / determinant, h11 / determinant
            g1, g2 = a * r[0] + b * r[1] - v[0], c * r[1] - v[1]
            step = np.array([i11 * g1 + i12 * g2, i12 * g1 + i22 * g2])
            size = np.maximum(abs(a * step[0]), abs(b * step[0] + c * step[1])) + 1e-300
            if not (abs(step) > 1e-11).any():
                break
            v = v + step * (np.log1p(size) / size)  # undamped, it overshoots for ever
        self.modes = np.nan_to_num(v)
        binomial = self.hits * logits - self.people * np.logaddexp(0, logits)
        value = (binomial - v * v / 2).sum(0) - np.log(determinant) / 2

        # The determinant depends on the parameters directly, and through the modes.
        k11, k12, k21, k22 = a * i11, a * i12, b * i11 + c * i12, b * i12 + c * i22  # L H⁻¹
        s11, s12, s22 = a * k11, a * k21, b * k21 + c * k22  # L H⁻¹ Lᵀ
        c1, c2 = np.array([s11, s22]) * w * (p - 0.5)
        e1 = r[0] + c1 - w[0] * (s11 * c1 + s12 * c2)
        e2 = r[1] + c2 - w[1] * (s12 * c1 + s22 * c2)
        q1, q2 = k11 * c1 + k21 * c2, k12 * c1 + k22 * c2
        by_factor = (
            e1 * v[0] + r[0] * q1 - w[0] * k11,
            e2 * v[0] + r[1] * q1 - w[1] * k21,
            e2 * v[1] + r[1] * q2 - w[1] * k22,
        )
        return self.by_group(value), self.by_group(np.array([e1, e2, *by_factor])).T

    def information(self, parameters: Floats, gradient: Floats) -> Floats:
        """Minus the Hessian, by differences of the gradient."""
        rows = np.stack(
            [(gradient - self.likelihood(parameters + step)[1]) * 1e6 for step in np.eye(5) * 1e-6],
            1,
        )
        return np.nan_to_num(rows + rows.transpose(0, 2, 1)) / 2


def _climb(studies: _Studies, parameters: Floats) -> tuple[Floats, Floats]:
    """The peak that each group reaches, and its height. Groups drop out as they arrive."""
    found, (heights, gradient) = parameters.copy(), studies.likelihood(parameters)
    active = np.arange(len(found))
    for _ in range(_MOST_STEPS):
        here = found[active]
        curvature, axes = np.linalg.eigh(studies.information(here, gradient))
        along = np.einsum("gij,gi->gj", axes, gradient) / np.maximum(abs(curvature), _FLAT)
        step = np.einsum("gij,gj->gi", axes, along)
        step *= _LONGEST_STEP / np.maximum(abs(step).max(1, keepdims=True), _LONGEST_STEP)
        trying, moved = np.ones(len(active), bool), np.zeros(len(active), bool)
        for _ in range(25):
            part = studies if trying.all() else studies.only(trying)
            height, slope = part.likelihood(here[trying] + step[trying])
            old = heights[active[trying]]
            rose = height >= old - 1e-12 * abs(old)
            done = np.flatnonzero(trying)[rose]
            found[active[done]], heights[active[done]], gradient[done] = (
                here[done] + step[done],
                height[rose],
                slope[rose],
            )
            trying[done], moved[done] = False, True
            if not trying.any():
                break
            step /= 3
        going = moved & (abs(gradient).max(1) > 1e-8) & (abs(found[active] - here).max(1) > 1e-9)
        if not going.any():
            break
        studies, active, gradient = studies.only(going), active[going], gradient[going]
    return found, np.nan_to_num(heights, nan=-np.inf)


def _fit(hits: Floats, people: Floats, sizes: NDArray[np.intp]) -> Fit:
    groups, tries = len(sizes), len(_STARTS)
    studies = _Studies(hits, people, sizes, np.zeros_like(hits))
    means = (studies.by_group(np.log((hits + 0.5) / (people - hits + 0.5))) / sizes).T
    starts = np.vstack([np.hstack([means, np.tile(start, (groups, 1))]) for start in _STARTS])
    copies = np.tile(hits, tries)
    found, heights = _climb(
        _Studies(copies, np.tile(people, tries), np.tile(sizes, tries), np.zeros_like(copies)),
        starts,
    )
    best = found.reshape(tries, groups, 5)[
        heights.reshape(tries, groups).argmax(0), np.arange(groups)
    ]

    height, gradient = studies.likelihood(best)
    # On a boundary some directions are flat, so the inverse is the pseudo-inverse.
    curvature, axes = np.linalg.eigh(studies.information(best, gradient))
    inverse = np.where(curvature > 1e-5, 1 / curvature, 0)
    covariance = np.einsum("gij,gj,gkj->gik", axes[:, :2], inverse, axes[:, :2])
    unknown = (axes[:, :2] ** 2 * (curvature <= 1e-5)[:, None]).sum(2) * (
        studies.by_group(people) > 0
    ).T
    log_factorial = np.vectorize(math.lgamma, otypes=[float])
    ways = log_factorial(people + 1) - log_factorial(hits + 1) - log_factorial(people - hits + 1)
    converged = (abs(gradient).max(1) < 1e-3) & (unknown.max(1) < 1e-3)
    return Fit(best, covariance, height + studies.by_group(ways.sum(0)), converged)


def fit(hits: Floats, people: Floats, sizes: NDArray[np.intp]) -> Fit:
    """Fit each group. Its studies are consecutive columns, and `sizes` says how many it has."""
    ends, parts = np.cumsum(sizes), []
    with np.errstate(all="ignore"):
        for groups in np.split(
            np.arange(len(sizes)), np.flatnonzero(np.diff(ends // _STUDIES_AT_ONCE)) + 1
        ):
            columns = slice(ends[groups[0]] - sizes[groups[0]], ends[groups[-1]])
            parts.append(_fit(hits[:, columns], people[:, columns], sizes[groups]))
    return Fit._make(map(np.concatenate, zip(*parts, strict=True)))
