"""Arguments that stand for columns: names, expressions and selectors."""

import polars as pl
import polars.selectors as cs
import pytest

import polars_prevalence as pp
from polars_prevalence._tables.columns import require_columns, resolve_column, resolve_columns

FRAME = pl.DataFrame(
    {"m1": [1, 2], "m2": [3, 4], "text": ["x", "y"], "pair": [{"a": 5, "b": 6}, {"a": 7, "b": 8}]}
)
PATTERNS = pl.DataFrame({"*": [1, 2], "^m.*$": [3, 4], "m1": [5, 6]})


def resolved(frame, given):
    """The values of each column that the argument stands for, each selected on its own."""
    found = {}
    for name, expr in resolve_columns(frame.schema, "by", given).items():
        selected = frame.select(expr)
        assert selected.columns == [name]
        found[name] = selected.to_series().to_list()
    return found


@pytest.mark.parametrize(
    "given",
    [
        "m1",
        ["m2", "m1"],
        pl.col("m1"),
        pl.col("m2", "m1"),
        pl.col("^m.*$"),
        pl.col("m1").alias("other"),
        pl.nth(1),
        pl.exclude("pair"),
        cs.starts_with("m"),
        cs.numeric() - cs.ends_with("1"),
        cs.string().str.to_uppercase(),
        cs.numeric().name.suffix("_new"),
        pl.col("m1", "m2") * 10,
        pl.sum_horizontal(cs.numeric()),
        pl.col("pair").struct.field("a"),
        pl.col("pair").struct.field("b", "a"),
        pl.col("pair").struct.unnest(),
        ["text", cs.numeric() + 1],
    ],
)
def test_an_argument_gives_what_select_gives(given):
    expected = FRAME.select(given).to_dict(as_series=False)
    assert list(resolved(FRAME, given).items()) == list(expected.items())


def test_no_argument_gives_no_columns():
    assert resolved(FRAME, None) == resolved(FRAME, []) == {}


def test_a_name_is_never_taken_for_a_pattern():
    assert resolved(PATTERNS, "*") == {"*": [1, 2]}
    assert resolved(PATTERNS, "^m.*$") == {"^m.*$": [3, 4]}
    assert resolved(PATTERNS, cs.all()) == PATTERNS.to_dict(as_series=False)
    assert resolved(PATTERNS, cs.all() * 2) == {"*": [2, 4], "^m.*$": [6, 8], "m1": [10, 12]}


@pytest.mark.usefixtures("backend")
def test_one_of_several_outputs_can_be_an_input_of_a_metric():
    found = resolve_columns(FRAME.schema, "rates", cs.numeric() / 10)
    youden = pp.rates(found["m1"], found["m2"]).youden()
    assert FRAME.select(youden).to_series().to_list() == pytest.approx([-0.6, -0.4])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("nope", "^by: there is no column 'nope' among 'm1'"),
        ("*", r"no column '\*'"),
        (pl.col("nope"), "^by: there is no column 'nope' among 'm1'"),
        (pl.col("m1") + pl.col("nope"), "^by: there is no column 'nope'"),
        (pl.col("m1").sum().over("nope"), "^by: there is no column 'nope'"),
        (pl.col("m1", "nope"), "^by: .*nope"),
        (cs.by_name("nope"), "^by: .*nope"),
        (pl.nth(9), "^by: "),
        (cs.starts_with("z"), "matches no column among 'm1'"),
        (pl.col("pair").struct.field("nope"), "^by: .*nope"),
        (cs.numeric().alias("same"), "^by: .*same"),
        (pl.col("text") - 1, "^by: "),
    ],
    ids=str,
)
def test_a_mistake_names_the_argument(given, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        resolve_columns(FRAME.schema, "by", given)
    with pytest.raises(pp.PrevalenceError, match=message):
        require_columns(FRAME.schema, "by", [0.5, None, "m1", given])


def test_a_missing_column_is_still_polars_own_error():
    with pytest.raises(pl.exceptions.ColumnNotFoundError):
        resolve_column(FRAME.schema, "score", pl.col("nope") + 1)


@pytest.mark.parametrize("given", [5, [None], [["m1"]], FRAME], ids=lambda x: type(x).__name__)
def test_a_wrong_type_is_a_type_error_too(given):
    with pytest.raises(pp.PrevalenceError, match="must be a column name or an expr") as caught:
        resolve_columns(FRAME.schema, "by", given)
    assert isinstance(caught.value, TypeError)


def test_a_column_cannot_be_named_twice():
    with pytest.raises(pp.PrevalenceError, match="names a column twice: 'm1'"):
        resolve_columns(FRAME.schema, "by", ["m1", cs.numeric()])


def test_an_argument_for_one_column_takes_a_selector_of_one():
    name, expr = resolve_column(FRAME.schema, "score", cs.ends_with("2"))
    assert name == "m2"
    assert expr.meta.is_column()
    with pytest.raises(pp.PrevalenceError, match="score must be one column, got 'm1', 'm2'"):
        resolve_column(FRAME.schema, "score", cs.numeric())
