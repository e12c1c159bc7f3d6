"""Find the best algorithms exactly, without computing most of them.

Algorithms are ranked by their *keys*: see `Key`. A *branch* is a set of algorithms. It has one
family of rules (see `rules`) and, for each of the family's slots, a box of similar tests to choose
from (see `boxes`). A branch's keys are bounds that no algorithm in it can beat.

The most promising branches are split first, by halving each of their boxes. A branch is dropped
once enough algorithms have been found that beat its bounds.
"""

from __future__ import annotations

import functools
import heapq
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from polars_prevalence._catalogues.search.boxes import Boxes
from polars_prevalence._catalogues.search.figures import Setting
from polars_prevalence._catalogues.search.formulas import RATES, limit_column
from polars_prevalence._catalogues.search.goal import COST, Objective, loss, rounded, shortfall
from polars_prevalence._catalogues.search.rules import (
    MAY_BE_FIRST,
    MAY_BE_LATER,
    MOST_TESTS,
    Family,
)
from polars_prevalence._numerics.arrays import Floats, Indices

_BATCH = 1024  # branches that are split at once; their halves fit the processor's cache
_MOST_WAITING = 1_000_000  # branches, at about 100 bytes each
_FIRST_LEVEL = 4  # larger boxes are too varied to rule anything out
_SLACK = 4e-15  # a bound is eased by this share of itself, for the rounding in computing it


class Key(IntEnum):
    """What algorithms are ranked by, the first foremost. Less is better in each."""

    SHORTFALL = 0  # the most by which it misses a bar, or 0
    OBJECTIVE = 1
    COST = 2
    SIZE = 3  # the number of tests
    ERRORS = 4  # minus Youden's J
    FAMILY = 5
    ROWS = 6  # and the two after it: the tests' rows of the table, in ascending order
    FIRST_SLOT = 9  # the row of the test in the family's first slot


class Found(NamedTuple):
    """An algorithm that is among the best so far."""

    keys: tuple[float, ...]
    family: Family
    tests: tuple[int, ...]  # by the family's slots

    @property
    def qualifies(self) -> bool:
        return self.keys[Key.SHORTFALL] == 0


@dataclass(order=True)
class _Batch:
    """Branches of one family at one level, which wait to be split. The best comes first."""

    best_keys: list[float]
    height: int  # the levels below it, so that of two equal batches the deeper goes first
    family: Family = field(compare=False)
    boxes: Indices = field(compare=False)  # a row for each slot, and a column for each branch
    keys: Floats = field(compare=False)  # a row for each key
    algorithms: float = field(compare=False)  # about how many it stands for


class Search:
    """One search. `advance` is told how many more algorithms have been dealt with."""

    def __init__(self, setting: Setting, top: int, advance: Callable[[float], None]) -> None:
        self._setting = setting
        self._goal = setting.formulas.goal
        self._top = top
        self._advance = advance
        self._found: list[Found] = []
        self._boxes = Boxes(setting.columns, self._features())
        self._waiting: list[list[_Batch]] = [[] for _ in range(self._boxes.depth + 1)]  # by height
        self._branches_waiting = 0

    def run(self, families: Sequence[Family]) -> list[Found]:
        """Return the `top` algorithms that meet the bars, or else the one that comes nearest."""
        tests = self._setting.test_count
        for family in families:
            if family.size == 1:
                self._judge(family, np.flatnonzero(self._setting.columns[MAY_BE_FIRST])[np.newaxis])
                self._advance(tests)
            elif family.size <= tests:
                level = min(_FIRST_LEVEL, self._boxes.depth)
                boxes = np.indices([2**level] * family.size).reshape(family.size, -1)
                self._bound(family, level, boxes, family.ordered_algorithms(tests))
        while self._branches_waiting:
            self._work_on(self._next_batch())
        return self._found

    def _features(self) -> list[Floats]:
        """Return the logarithms of the values in which the tests of a box should be alike."""
        columns = self._setting.columns
        names = [complement for _, complement in RATES]
        if self._goal.judges_limits:
            assert self._goal.confidence is not None
            names = [limit_column(name, "lower", self._goal.confidence) for name in names]
        if self._goal.judges_cost:
            names.append("cost")
        # The offset keeps zeros finite, and so from taking up every split.
        offsets = [0.02 * columns[name].mean() or 1 for name in names]
        logs = [np.log(columns[name] + offset) for name, offset in zip(names, offsets, strict=True)]
        # Tests that may stand in different places are parted first.
        return [*logs, 100 * (columns[MAY_BE_FIRST] - columns[MAY_BE_LATER])]

    def _next_batch(self) -> _Batch:
        """Take the most promising batch; or, to save memory, the one nearest to being finished."""
        heaps = [heap for heap in self._waiting if heap]
        if self._branches_waiting > _MOST_WAITING:
            batch = heapq.heappop(heaps[0])
        else:
            batch = heapq.heappop(min(heaps, key=lambda heap: heap[0]))
        self._branches_waiting -= batch.boxes.shape[1]
        return batch

    def _work_on(self, batch: _Batch) -> None:
        """Split those of a batch's branches that still matter, or judge them if they are single."""
        family = batch.family
        boxes = batch.boxes.compress(self._may_enter(batch.keys), axis=1)
        if boxes.size and batch.height > 0:
            halves = np.indices([2] * family.size).reshape(family.size, 1, -1)
            boxes = (2 * boxes[:, :, np.newaxis] + halves).reshape(family.size, -1)
            self._bound(family, self._boxes.depth - batch.height + 1, boxes, batch.algorithms)
            return
        if boxes.size:
            tests = self._boxes.only_test(boxes)
            tests[family.first_interchangeable :].sort(axis=0)
            self._judge(family, tests)
        self._advance(batch.algorithms)

    def _bound(self, family: Family, level: int, boxes: Indices, algorithms: float) -> None:
        """Compute the keys of new branches, and queue those that may hold one of the best."""
        boxes = boxes.compress(self._are_allowed(family, level, boxes), axis=1)
        algorithms_each = algorithms / max(boxes.shape[1], 1)
        formulas = self._setting.formulas
        extreme = functools.partial(self._boxes.extreme, level)

        keys = np.zeros((2, boxes.shape[1]))
        keys[Key.OBJECTIVE] = -np.inf
        for criterion, program in formulas.bounds(family):
            if not boxes.size:
                break
            losses = _eased(
                loss(criterion, self._setting.compute(program, boxes, extreme)["bound"])
            )
            if isinstance(criterion, Objective):
                keys[Key.OBJECTIVE] = losses
            else:
                keys[Key.SHORTFALL] = np.fmax(keys[Key.SHORTFALL], shortfall(criterion, losses))
            may_enter = self._may_enter(keys)
            boxes = boxes.compress(may_enter, axis=1)
            keys = keys.compress(may_enter, axis=1)

        queued = 0
        if boxes.size:
            bounds = self._setting.compute(formulas.tie_bounds(family), boxes, extreme)
            cost = _eased(bounds[COST]) if formulas.has_costs else 0
            rows = extreme("least row")[boxes]
            missed_by, objective = keys
            keys = _all_keys(family, missed_by, objective, cost, _eased(-bounds["youden"]), rows)
            queued = self._queue(family, level, boxes, keys, algorithms_each)
        self._advance(algorithms - queued * algorithms_each)

    def _are_allowed(self, family: Family, level: int, boxes: Indices) -> Any:
        """Return which branches can hold different tests, and are no reordering of another."""
        allowed = np.ones(boxes.shape[1], dtype=bool)
        for slot in range(family.first_interchangeable, family.size - 1):
            allowed &= boxes[slot] <= boxes[slot + 1]
        if level == self._boxes.depth:
            allowed &= self._boxes.sizes(level)[boxes].all(axis=0)
        if self._setting.formulas.has_positions:
            orders = self._setting.allowed_orders(
                family, boxes, lambda name: self._boxes.extreme(level, f"greatest {name}")
            )
            allowed &= orders.any(axis=0)
        # Tests with the same id may not be combined. That rules out a branch if two of its boxes
        # each hold only that id. A box with several ids gets NaN, which equals nothing.
        for name in self._setting.ids:
            least = self._boxes.extreme(level, f"least {name}")
            greatest = self._boxes.extreme(level, f"greatest {name}")
            only_id = np.where(least == greatest, least, np.nan)
            for one, other in itertools.combinations(only_id[boxes], 2):
                allowed &= one != other
        return allowed

    def _queue(
        self, family: Family, level: int, boxes: Indices, keys: Floats, algorithms_each: float
    ) -> int:
        """Queue the branches that still matter, in batches from the best down, and count them."""
        kept = np.flatnonzero(self._may_enter(keys))
        kept = kept[_best_first(keys[: Key.FAMILY, kept])]
        height = self._boxes.depth - level
        for start in range(0, len(kept), _BATCH):
            part = kept[start : start + _BATCH]
            batch = _Batch(
                best_keys=keys[:, part[0]].tolist(),
                height=height,
                family=family,
                boxes=boxes.take(part, axis=1),
                keys=keys.take(part, axis=1),
                algorithms=algorithms_each * len(part),
            )
            heapq.heappush(self._waiting[height], batch)
        self._branches_waiting += len(kept)
        return len(kept)

    def _judge(self, family: Family, tests: Indices) -> None:
        """Compute some algorithms, and keep those that are among the best so far."""
        values = self._setting.figures(family, tests, all_columns=False).values
        missed_by = np.zeros(tests.shape[1])
        for bar in self._goal.bars:
            losses = rounded(loss(bar, values[self._goal.judged_column(bar)]))
            missed_by = np.maximum(missed_by, shortfall(bar, losses))
        criterion = self._goal.objective
        objective = rounded(loss(criterion, values[criterion.figure]))
        cost = rounded(values[COST]) if self._setting.formulas.has_costs else 0
        errors = rounded(-values["youden"])
        keys = _all_keys(family, missed_by, objective, cost, errors, tests)

        is_defined = ~np.isnan(missed_by) & ~np.isnan(objective)
        kept = np.flatnonzero(is_defined & self._may_enter(keys))
        for index in kept[_best_first(keys[:, kept])[: self._top]]:
            self._found.append(
                Found(tuple(keys[:, index].tolist()), family, tuple(tests[:, index].tolist()))
            )
        self._found.sort(key=lambda found: found.keys)
        qualifying = [found for found in self._found if found.qualifies]
        self._found = qualifying[: self._top] or self._found[:1]

    def _may_enter(self, keys: Floats) -> Any:
        """Return which columns of keys, or of the first few keys, are not beaten already."""
        if not self._found:
            return np.ones(keys.shape[1], dtype=bool)
        last = self._found[-1]
        if last.qualifies and len(self._found) < self._top:
            return keys[Key.SHORTFALL] == 0
        is_better = np.zeros(keys.shape[1], dtype=bool)
        is_tied = ~is_better
        for key, to_beat in zip(keys, last.keys, strict=False):
            is_better |= is_tied & (key < to_beat)
            is_tied &= key == to_beat
            if not is_tied.any():
                break
        return is_better | is_tied


def _eased(losses: Floats) -> Floats:
    """Lower bounds slightly, to allow for rounding. An undefined bound rules nothing out."""
    eased = losses * (1 - np.copysign(_SLACK, losses))
    return rounded(np.fmax(eased, -np.inf))


def _all_keys(
    family: Family, missed_by: Any, objective: Any, cost: Any, errors: Any, rows: Any
) -> Floats:
    """Return a row for each `Key`. `rows` has a row for each of the family's slots."""
    keys = np.zeros((Key.ROWS + MOST_TESTS + 1, rows.shape[1]))
    keys[Key.SHORTFALL] = missed_by
    keys[Key.OBJECTIVE] = objective
    keys[Key.COST] = cost
    keys[Key.SIZE] = family.size
    keys[Key.ERRORS] = errors
    keys[Key.FAMILY] = family.number
    keys[Key.ROWS : Key.ROWS + family.size] = np.sort(rows, axis=0)
    keys[Key.FIRST_SLOT] = rows[0]
    return keys


def _best_first(keys: Floats) -> Indices:
    """Return the order of the columns of keys."""
    order: Indices = np.lexsort(keys[::-1])
    return order
