"""`serial` and `parallel`: make one test from several."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._errors import OptionError, PrevalenceError, warn
from polars_prevalence._evidence.combined import Combined
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Evidence
from polars_prevalence._evidence.paths import Dependence, Rule
from polars_prevalence._expressions.labels import counts_from_rows
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Rates, state_of
from polars_prevalence._graph.checks import FINITE, PROBABILITY, between
from polars_prevalence._graph.inputs import Input, describe, is_number, raise_if_literal_fails, read
from polars_prevalence._graph.polars_errors import hides_its_type
from polars_prevalence._graph.terms import Term, either, smallest
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._rows.rows import PredictedRows, are_the_same_rows

DependenceInput: TypeAlias = Input | Mapping[str, Any]
"""One value for both classes, or a mapping with ``cases`` and ``controls``."""

CLASSES = ("cases", "controls")


class _Links(NamedTuple):
    """What the caller said of how the tests err together. None says nothing."""

    covariance_positive: Input | None
    covariance_negative: Input | None
    dependence: DependenceInput | None


def serial(
    first: Rates,
    second: Rates,
    *more: Rates,
    covariance_positive: Input | None = None,
    covariance_negative: Input | None = None,
    dependence: DependenceInput | None = None,
) -> Rates:
    """Two or more tests as one that is positive when all are: a screen and its confirmations.

    Tests that were counted on the same rows give those rows' joint result, unless a dependence is
    stated. A row that lacks a result is left out, unless the results at hand settle every row.
    Any other tests are taken as independent for an estimate. An interval or a verdict needs
    `dependence` or a covariance, if only 0, because it cannot allow for that assumption.

    Parameters
    ----------
    first, second, *more
        Tests from `rates`, `counts`, `serial` or any other source. Two tests that were made
        separately from literals are two studies. The same test, or the same columns, twice is one
        study, of a test that is run twice. To use one result in two places, see `algorithm`.
    covariance_positive, covariance_negative
        For two tests: the covariance of their results among those with, and those without, the
        condition. 0 means independence. One that no pair of such tests could have is invalid.
        Each is turned into the dependence that it means at the estimated rates.
    dependence
        In place of those: each pair's covariance as a share, from 0 to 1, of the largest that its
        rates allow. It suits any tests, and their order does not matter. Tests usually err together
        more among the cases, so give one for each class, as in ``{"cases": 0.6, "controls": 0.1}``.
        `dependence` estimates them from paired rows.

    Examples
    --------
    >>> test = pp.rates(0.90, 0.99)
    >>> pl.select(pp.serial(test, test).at(0.005).ppv()).item()
    0.976...
    >>> pl.select(pp.serial(test, test, covariance_negative=0.002).at(0.005).ppv()).item()
    0.659...
    >>> pl.select(pp.serial(test, test, test, dependence=0.2).at(0.005).ppv()).item()
    0.657...
    """
    tests = [first, second, *more]
    links = _Links(covariance_positive, covariance_negative, dependence)
    return _combine(tests, links, all_positive=True)


def parallel(
    first: Rates,
    second: Rates,
    *more: Rates,
    covariance_positive: Input | None = None,
    covariance_negative: Input | None = None,
    dependence: DependenceInput | None = None,
) -> Rates:
    """Two or more tests as one that is positive when any is. The parameters are as in `serial`.

    Examples
    --------
    >>> either = pp.parallel(pp.rates(0.8, 0.9), pp.rates(0.7, 0.95))
    >>> [round(rate, 9) for rate in pl.select(either.sensitivity(), either.specificity()).row(0)]
    [0.94, 0.855]
    """
    tests = [first, second, *more]
    links = _Links(covariance_positive, covariance_negative, dependence)
    return _combine(tests, links, all_positive=False)


def _combine(tests: Sequence[Rates], links: _Links, *, all_positive: bool) -> Rates:
    """Join tests into one that is positive when all are, or else when any is."""
    roles = ["first", "second", *(f"test {number}" for number in range(3, len(tests) + 1))]
    for test, role in zip(tests, roles, strict=True):
        part_of(test, role)
    stated = {name: value for name, value in links._asdict().items() if value is not None}
    function = "serial" if all_positive else "parallel"
    origin = Origin(function, stated, parts=tuple(test._origin for test in tests))
    if not stated:
        tests = _with_joint_results(tests, all_positive=all_positive)
        if len(tests) == 1:
            return replace(tests[0], _origin=origin)
        origin = assuming_independence(tests, origin)

    states = [test._state for test in tests]
    strict = all(state.strict for state in states)
    given = {name: value for name, value in stated.items() if not _is_zero(value)}
    if "dependence" in given and len(given) > 1:
        raise OptionError("give dependence or the covariances, not both")
    if given and "dependence" not in given and len(tests) > 2:
        raise OptionError(f"a covariance is of two tests: for {len(tests)}, give `dependence=`")
    dependences = read_dependence(links.dependence, "dependence", strict=strict)
    for number, role in enumerate(links._fields[:2]):
        if role in given:
            one, other = (state.rate_evidence[number] for state in states)
            dependences[number] = _dependence_of(given[role], role, one, other, strict=strict)
    cases, controls = map(Dependence, dependences)
    states = _without_brackets(states, (cases, controls), all_positive=all_positive)
    if "dependence" in given:
        warn_of_brackets(states)

    # In series, a case is found only if all tests are right, and a control is cleared if any is.
    # In parallel it is the other way round.
    all_of = Rule.all_of(len(states))
    right = (all_of, all_of.opposite) if all_positive else (all_of.opposite, all_of)
    combined = Test.of(
        Combined.of([state.sensitivity_evidence for state in states], right[0], cases),
        Combined.of([state.specificity_evidence for state in states], right[1], controls),
        strict=strict,
    )
    if all(map(_is_in_two_branches, combined.rate_evidence)):
        warn(
            "one test stands in two branches, so this runs it twice, with a fresh result each "
            "time. If one result is to serve both, write the paths with pp.algorithm"
        )
    return Rates(
        combined,
        _counted_from=tuple(rows for test in tests for rows in test._counted_from),
        _origin=origin,
    )


def _with_joint_results(tests: Sequence[Rates], *, all_positive: bool) -> list[Rates]:
    """Replace any tests that were counted on the same rows by the counts of their joint result."""

    def share_rows(one: Rates, other: Rates) -> bool:
        if not (one._state.counts and other._state.counts and _are_counted_together(one, other)):
            return False
        return are_the_same_rows(one._counted_from[0].rows, other._counted_from[0].rows)

    def joined(first: Rates, *others: Rates) -> Rates:
        rows = [other._counted_from[0] for other in others]
        return counts_from_rows(first._counted_from[0].joined(rows, all_positive=all_positive))

    sets: list[list[Rates]] = []
    for test in tests:
        alike = next((each for each in sets if share_rows(each[0], test)), None)
        if alike is None:
            sets.append([test])
        else:
            alike.append(test)
    return [joined(*each) if len(each) > 1 else each[0] for each in sets]


def _are_counted_together(first: Rates, second: Rates) -> bool:
    """Return whether two tests rest on different predictions for the same rows."""

    def truth_columns(counted: PredictedRows) -> set[str]:  # a truth can be written in many ways
        return set(counted.rows.labels.loose.meta.root_names())

    return any(
        (
            one.rows.truth_identity == other.rows.truth_identity
            or truth_columns(one) & truth_columns(other)
        )
        and not one.predicted.loose.meta.eq(other.predicted.loose)
        for one, other in itertools.product(first._counted_from, second._counted_from)
    )


def assuming_independence(tests: Sequence[Rates], origin: Origin) -> Origin:
    """Return the origin of a call that states no dependence, which can then give no limits.

    It raises if the rows show how the tests err together, so that even an estimate would be wrong.
    """
    if any(itertools.starmap(_are_counted_together, itertools.combinations(tests, 2))):
        raise PrevalenceError(
            "these tests were counted on the same rows, which show how they err together. Count "
            "their joint result on the rows that have every result, as in pp.labels(truth, "
            "pl.col('a') & pl.col('b')). If only some rows were checked, give that to pp.audit, "
            "with both results as its `strata=`. Or state `dependence=`"
        )
    return replace(
        origin,
        lacks=f"limits for {origin.function} depend on how its tests err together: give it "
        "`dependence=`, from 0 for independent errors to 1. Try several, since 0 flatters them",
    )


def part_of(test: object, role: str) -> Test:
    """Check that an argument is a test that can be combined with others, and return its state."""
    state = state_of(test, role)
    if not state.has_cells_of_its_rates:
        raise OptionError(
            f"{role} leaves out inconclusive results, so it cannot be combined: write all the "
            "paths in one pp.algorithm"
        )
    return state


def by_class(given: DependenceInput | None, option: str) -> list[tuple[str, Any]]:
    """Return what to call the value of each class, and that value. Any limits are passed over."""
    if (
        isinstance(given, pl.Expr)
        and hides_its_type(given)  # unlike a column of that name
        and given.meta.output_name(raise_if_undetermined=False) == "dependence"
    ):
        raise OptionError(
            f"`{option}=` takes the value of pp.dependence, and not the expression: compute it "
            "first, as in rows.select(pp.dependence(...)).item()"
        )
    if not isinstance(given, Mapping):
        return [(option, given)] * 2
    keys = {str(key).removesuffix("_lower").removesuffix("_upper") for key in given}
    for name in CLASSES:
        if name in given and given[name] is None:
            raise OptionError(
                f"`{option}=` needs a value for each class. Rows show none if a test gave all "
                f"the {name} one result. Choose some to try, as in {{**measured, {name!r}: 0.2}}"
            )
    if keys != set(CLASSES) or any(name not in given for name in CLASSES):
        raise OptionError(
            f"`{option}=` needs a value for each class, as in {{'cases': 0.6, 'controls': 0.1}}, "
            f"got {given!r}"
        )
    return [(f"the {option} of the {name}", given[name]) for name in CLASSES]


def read_dependence(
    given: DependenceInput | None, option: str, *, strict: bool
) -> list[Term | None]:
    """Check a dependence, and return that of the cases and that of the controls. None is 0."""
    return [
        None if value is None or _is_zero(value) else read(value, role, PROBABILITY, strict=strict)
        for role, value in by_class(given, option)
    ]


def _without_brackets(
    tests: Sequence[Test], dependence: tuple[Dependence, Dependence], *, all_positive: bool
) -> list[Test]:
    """Split up each test that is itself such a combination, with the same dependence."""
    split = []
    for test in tests:
        sensitivity, specificity = test.rate_evidence
        if isinstance(sensitivity, Combined) and isinstance(specificity, Combined):
            all_of = Rule.all_of(len(sensitivity.parts))
            is_alike = sensitivity.rule == (all_of if all_positive else all_of.opposite)
            if is_alike and (sensitivity.dependence, specificity.dependence) == dependence:
                pairs = zip(sensitivity.parts, specificity.parts, strict=True)
                split += [Test.of(*rates, strict=test.strict) for rates in pairs]
                continue
        split.append(test)
    return split


def warn_of_brackets(tests: Sequence[Test]) -> None:
    """Warn if one of some dependent tests has a dependence of its own inside."""
    rates = [rate for test in tests for rate in test.rate_evidence]
    if any(isinstance(rate, Combined) and rate.dependence.between is not None for rate in rates):
        warn(
            "this `dependence=` is between a combination, taken as one test, and the others. For "
            "one dependence between all the tests, write the paths with pp.algorithm"
        )


def _is_in_two_branches(evidence: Evidence) -> bool:
    """Return whether a test is in two parts of a combination, and joined by another rule in one.

    A plain repeat, such as ``serial(serial(a, b), a)``, is no such thing: it is meant as two runs.
    """
    assert isinstance(evidence, Combined)
    for one, other in itertools.combinations(_branches(evidence), 2):
        is_nested = isinstance(one, Combined) or isinstance(other, Combined)
        if is_nested and _studies(one) & _studies(other):
            return True
    return False


def _branches(combined: Combined) -> list[Evidence]:
    """Return the parts of a combination, with those that continue its rule split up."""
    branches = []
    for part in combined.parts:
        if isinstance(part, Combined) and part.continues(combined):
            branches += _branches(part)
        else:
            branches.append(part)
    return branches


def _studies(evidence: Evidence) -> set[Hashable]:
    return {source.identity or source for source in evidence.sources}


def _is_zero(value: object) -> bool:
    """Return whether an input is the number 0. A column never is, whatever it holds."""
    return is_number(value) and bool(value == 0)


def _dependence_of(
    covariance: Input, role: str, one: Evidence, other: Evidence, *, strict: bool
) -> Term:
    """Check that two tests could have this covariance, and return its share of the greatest."""
    first, second = one.share, other.share
    least = 0 - smallest(first.rate * second.rate, first.complement * second.complement)
    greatest = smallest(first.rate * second.complement, first.complement * second.rate)
    rule = f"{describe(role, covariance)} must be within what these rates allow"
    value = read(covariance, role, FINITE, strict=strict)
    value = between(value, least, greatest, rule, strict=strict, tolerance=ROUNDING)
    return raise_if_literal_fails(value) / either(greatest > 0, greatest, 1)
