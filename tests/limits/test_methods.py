"""The table of methods is all that a method needs, and a metric's declaration all that it needs."""

import ast
import typing
from pathlib import Path

import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._limits import intervals, methods
from polars_prevalence._metrics.registry import METRICS

STUDY = pp.counts(tp=45, fp=12, fn=5, tn=188)


def test_the_type_lists_the_table():
    assert list(typing.get_args(methods.Method)) == list(methods.METHODS)


def names_tested(source):
    """The methods and metrics whose names stand in a comparison."""
    comparisons = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Compare)]
    parts = [part for comparison in comparisons for part in ast.walk(comparison)]
    constants = {part.value for part in parts if isinstance(part, ast.Constant)}
    return constants & {*METRICS, *methods.METHODS}


def test_no_interval_code_tests_a_name():
    assert names_tested('a == "mcc" or b in ("log", "x")') == {"mcc", "log"}
    for path in Path(methods.__file__).parent.glob("*.py"):
        assert names_tested(path.read_text("utf-8")) == set(), path.name


def test_a_new_row_is_a_method(monkeypatch):
    def everything(question, confidence):
        estimate = question.formula({})
        return estimate - 10, estimate + 10

    row = methods.IntervalMethod(suits=lambda question: True, limits=everything)
    monkeypatch.setitem(methods.METHODS, "everything", row)
    tables = pl.DataFrame({"tp": [45], "fp": 12, "fn": 5, "tn": 188})
    scored = pp.score(tables, "mcc", confidence=0.95, method="everything")
    assert scored.select("mcc_lower", "mcc_upper").row(0) == (-1, 1)


@pytest.mark.parametrize("method", ["log", "bounds", "mover"])
@pytest.mark.parametrize("ratio", ["lr_positive", "lr_negative", "dor"])
def test_a_new_function_of_any_ratio_maps_that_ratios_limits(ratio, method):
    def formula(self):
        value = METRICS[ratio].method(self)
        return (value - 1) / (value + 1)  # of the odds ratio, this is Yule's Q

    entry = METRICS[ratio]._replace(name="new", method=formula, range=(-1, 1))
    found = pl.select(intervals.interval(STUDY._state, entry, {}, 0.95, method).to_expr("new"))
    of_ratio = pl.select(STUDY.interval(ratio, method=method)).item()
    assert found.item() == pytest.approx({end: (x - 1) / (x + 1) for end, x in of_ratio.items()})
