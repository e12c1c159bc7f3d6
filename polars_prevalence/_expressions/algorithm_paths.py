"""Read the paths of `algorithm`, such as ``"a+ b-"``, and check that they form a decision tree."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

from polars_prevalence._errors import ArgumentTypeError, OptionError, listing
from polars_prevalence._evidence.paths import Path, Step, run_masks, runs_of
from polars_prevalence._limits.algorithms import Outcome


def _paths(*, positive: str, negative: str) -> dict[str, Outcome]:
    return {
        **dict.fromkeys(negative.split(", "), "negative"),
        **dict.fromkeys(positive.split(", "), "positive"),
    }


RULES = {
    "A": _paths(positive="A+", negative="A-"),
    "A and B": _paths(positive="A+ B+", negative="A-, A+ B-"),
    "A or B": _paths(positive="A+, A- B+", negative="A- B-"),
    "A and B and C": _paths(positive="A+ B+ C+", negative="A-, A+ B-, A+ B+ C-"),
    "A or B or C": _paths(positive="A+, A- B+, A- B- C+", negative="A- B- C-"),
    "A and (B or C)": _paths(positive="A+ B+, A+ B- C+", negative="A-, A+ B- C-"),
    "A or (B and C)": _paths(positive="A+, A- B+ C+", negative="A- B-, A- B+ C-"),
    "(A or B) and C": _paths(positive="A+ C+, A- B+ C+", negative="A- B-, A+ C-, A- B+ C-"),
    "(A and B) or C": _paths(positive="A+ B+, A- C+, A+ B- C+", negative="A- C-, A+ B- C-"),
    "two of three": _paths(
        positive="A+ B+, A+ B- C+, A- B+ C+", negative="A- B-, A+ B- C-, A- B+ C-"
    ),
}
"""The paths of each rule that has a name. Tests run in order, and stop once the result is known."""

# A name may hold spaces and hyphens, so a result ends only at a sign before a space or a comma.
_RESULT = re.compile(r"\s*(\S.*?)\s*([-+−–])(?:\s*,|\s+|$)")
_MOST_PATHS = 5000  # each pair is checked for an overlap
_EXAMPLE = "{'a-': 'negative', 'a+ b-': 'negative', 'a+ b+': 'positive'}"


class Paths(NamedTuple):
    """The paths of a decision tree."""

    names: list[str]  # of the tests that it runs, in the order by which its steps number them
    outcomes: dict[Path, Outcome]

    def text(self, path: Path) -> str:
        """Write a path as users do, such as "a+ b-"."""
        return " ".join(self.names[step.test] + ("+" if step.happened else "-") for step in path)


def read_paths(given: Mapping[str, str] | str, known_names: Sequence[str]) -> Paths:
    """Read the paths, or the name of a rule, and raise unless everyone takes exactly one path."""
    if isinstance(given, str):
        if given not in RULES:
            raise OptionError(
                f"there is no rule {given!r}: use one of {listing(RULES)}, "
                f"or give paths such as {_EXAMPLE}"
            )
        given = RULES[given]
    if not isinstance(given, Mapping):
        raise ArgumentTypeError(f"paths must be a dictionary such as {_EXAMPLE}, got {given!r}")
    if not given:
        raise OptionError(f"there are no paths: give, say, {_EXAMPLE}")
    if len(given) > _MOST_PATHS:
        raise OptionError(f"an algorithm may have {_MOST_PATHS:,} paths, got {len(given):,}")

    results = [_read_results(text, known_names) for text in given]
    used = {name for path in results for name, _ in path}
    names = [name for name in known_names if name in used]
    steps = [
        tuple(Step(names.index(name), is_positive) for name, is_positive in path)
        for path in results
    ]
    outcomes = [_read_outcome(text, outcome) for text, outcome in given.items()]
    paths = Paths(names, dict(zip(steps, outcomes, strict=True)))
    _refuse_overlaps(paths, dict(zip(given, steps, strict=True)))
    _refuse_gaps(paths, steps, ())
    return paths


def _read_results(text: str, known_names: Sequence[str]) -> list[tuple[str, bool]]:
    """Split a path into the name of each test, and whether it was positive."""
    if not isinstance(text, str):
        raise ArgumentTypeError(f"a path must be text such as 'a+ b-', got {text!r}")
    results: list[tuple[str, bool]] = []
    position = 0
    while position < len(text.rstrip()) or not results:
        found = _RESULT.match(text, position)
        if found is None:
            raise OptionError(
                f"cannot read the path {text!r}: put + or - after each test's name, as in 'a+ b-'"
            )
        name, sign = found.groups()
        if name not in known_names:
            raise OptionError(
                f"the path {text!r} runs {name!r}, but the tests are {listing(known_names)}. "
                "Put + or - after each name, and then a space, as in 'a+ b-'"
            )
        results.append((name, sign == "+"))
        position = found.end()
    return results


def _read_outcome(text: str, outcome: str) -> Outcome:
    outcomes: tuple[Outcome, ...] = get_args(Outcome)
    for known in outcomes:
        if isinstance(outcome, str) and outcome == known:
            return known
    raise OptionError(
        f"the path {text!r} must end in 'positive', 'negative' or 'inconclusive', got {outcome!r}"
    )


def _refuse_overlaps(paths: Paths, steps: Mapping[str, Path]) -> None:
    """Raise if some sequence of results matches two paths, and show that sequence."""
    masks = dict(zip(steps, run_masks(list(steps.values())), strict=True))
    for (one, (yes, no)), (other, (also_yes, also_no)) in itertools.combinations(masks.items(), 2):
        if not (yes & also_no or no & also_yes):
            both = runs_of(steps[one]) | runs_of(steps[other])
            results = tuple(Step(test, is_positive) for (test, _), is_positive in both.items())
            raise OptionError(
                f"the results {paths.text(results)!r} match two paths, {one!r} and {other!r}: "
                "each sequence of results must match exactly one"
            )


def _refuse_gaps(paths: Paths, steps: Sequence[Path], so_far: Path) -> None:
    """Raise unless the paths that begin with these results say what to do after each of them."""
    depth = len(so_far)
    matching = [path for path in steps if path[:depth] == so_far]
    if not matching:
        raise OptionError(
            f"no path matches the results {paths.text(so_far)!r}: add one, which ends in "
            "'positive', 'negative' or 'inconclusive'"
        )
    first, *others = matching
    if first == so_far:
        return
    test = first[depth].test
    for other in others:
        if other[depth].test != test:
            when = f"after {paths.text(so_far)!r}" if so_far else "first"
            raise OptionError(
                f"the paths {paths.text(first)!r} and {paths.text(other)!r} disagree on which "
                f"test is run {when}: write the results in the order in which the tests are run"
            )
    for is_positive in (False, True):
        _refuse_gaps(paths, matching, (*so_far, Step(test, is_positive)))
