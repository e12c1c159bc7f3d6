"""Rules that every public function follows. All the data is synthetic."""

import inspect
import json
import re
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.synthetic import ROWS as SCORED_ROWS

pytestmark = pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")


class Name(str):
    """Marks an argument as the name of a column."""


ROWS = SCORED_ROWS.with_columns(
    p=1 / (1 + (-pl.col("s")).exp()), rare=0.1, common=0.4, position=pl.int_range(pl.len())
).with_columns(patient=pl.col("position") // 5, site=pl.col("position") // 300)
TESTS = pl.DataFrame(
    {
        "name": ["a", "b", "c", "d", "e", "f"],
        "kind": ["x", "x", "x", "y", "y", "y"],
        "pair": ["i", "j", "k", "i", "j", "k"],
        "tp": [90, 41, 70, 30, 55, 18],
        "fp": [5, 12, 30, 4, 9, 2],
        "fn": [10, 9, 5, 11, 20, 3],
        "tn": [95, 160, 200, 80, 120, 60],
        "a": [0.9, 0.8, 0.7, 0.95, 0.85, 0.6],
        "b": [0.95, 0.99, 0.9, 0.8, 0.97, 0.98],
        "rare": 0.1,
        "small": 0.001,
        "place": ["first", "later", None] * 2,
    }
)
COUNTS = TESTS.drop("a", "b")
CURVE = pp.sweep(ROWS, "y", "s", by="g").with_columns(rare=0.1)
BEST = {"rule": "A and B", "first": "a", "second": "b", "third": None}
TEST = pp.rates("a", "b")
LITERAL = pp.rates(0.9, 0.95)

TRUTH = {"truth": Name("y")}
CLUSTERS = {"weight": Name("w"), "cluster": Name("patient")}
SAMPLING = {**CLUSTERS, "strata": Name("site")}
MODEL = {"covariate": Name("kind"), "study": Name("pair")}
GROUPS = {"by": Name("g")}
KINDS = {"by": Name("kind")}
LABEL = {"label": Name("name")}
PREVALENCE = {"prevalence": Name("rare")}
PAIR = {"first": TEST, "second": TEST}
COVARIANCES = {"covariance_positive": Name("small"), "covariance_negative": Name("small")}

# Valid calls: the function, and its arguments by name.
CALLS = [
    (
        "algorithm",
        {"paths": "A and B", "tests": {"A": TEST, "B": TEST}, "dependence": Name("rare")},
    ),
    (
        "algorithm_from",
        {"row": BEST, "tests": COUNTS, "dependence": 0.1, "cost": Name("tp"), **LABEL},
    ),
    ("dependence", {**TRUTH, "first": Name("guess"), "second": Name("y"), **CLUSTERS}),
    ("metric", {}),
    ("tally", {"frame": ROWS, **TRUTH, "score": Name("s"), **GROUPS}),
    ("audit", {**TRUTH, "predicted": Name("guess"), "strata": Name("g")}),
    (
        "best_algorithms",
        {
            "tests": COUNTS,
            **PREVALENCE,
            "dependence": 0.1,
            "maximize": "youden",
            "cost": Name("tp"),
            "distinct": Name("tp"),
            "position": Name("place"),
            **LABEL,
            **KINDS,
        },
    ),
    ("best_threshold", {"curve": CURVE, "maximize": "f1", **PREVALENCE, **GROUPS}),
    (
        "calibration",
        {"frame": ROWS, **TRUTH, "probability": Name("p"), **PREVALENCE, **GROUPS, **SAMPLING},
    ),
    ("compare", PAIR),
    ("counts", {cell: Name(cell) for cell in ("tp", "fp", "fn", "tn")}),
    (
        "estimate_prevalence",
        {"validation": ROWS, "live": ROWS, **TRUTH, "score": Name("s"), **GROUPS},
    ),
    ("evaluate", {"frame": ROWS, **TRUTH, "score": Name("s"), **PREVALENCE, **GROUPS, **SAMPLING}),
    ("evaluate", {"frame": ROWS, "truth": "y", "predicted": Name("guess")}),
    (
        "estimate_prevalence",
        {
            "validation": ROWS,
            "live": ROWS,
            "truth": "y",
            "score": "s",
            "by": "g",
            "match": Name("g"),
        },
    ),
    ("from_columns", {"frame": COUNTS}),
    ("labels", {**TRUTH, "predicted": Name("guess"), **CLUSTERS}),
    (
        "match_events",
        {
            "truth": ROWS[::3],
            "predicted": ROWS[::7],
            "on": Name("position"),
            "tolerance": 2,
            **GROUPS,
        },
    ),
    ("one_vs_rest", {"frame": ROWS, **TRUTH, "predicted": Name("guess"), **GROUPS, **SAMPLING}),
    ("parallel", PAIR | COVARIANCES),
    ("parallel", {**PAIR, "dependence": Name("rare")}),
    ("pool", {"studies": COUNTS, **KINDS}),
    ("pool", {"studies": COUNTS, **MODEL}),
    ("pooled", {}),
    ("ranking", {**TRUTH, "score": Name("s"), **CLUSTERS}),
    ("rates", {"sensitivity": Name("a"), "specificity": Name("b")}),
    ("report", {"frame": COUNTS, "path": "page.html", **LABEL, **KINDS}),
    ("report", {"frame": COUNTS, "path": "page.html", **MODEL}),
    ("report", {"frame": COUNTS, "path": "page.html", "shrink_by": Name("kind")}),
    ("sample_size", {"sensitivity": 0.9, "specificity": 0.9, "at_least": {"sensitivity": 0.5}}),
    ("scan", {"path": "tests.csv"}),
    ("score", {"frame": COUNTS, "metrics": "ppv", **PREVALENCE}),
    (
        "score_files",
        {"inputs": "tests.parquet", "output": "out.csv", "metrics": "ppv", **PREVALENCE},
    ),
    (
        "score_files",
        {"inputs": "tests.parquet", "output": "out.csv", "metrics": "ppv", "prevalence": 0.1}
        | {"shrink_by": Name("kind")},
    ),
    ("scorer", {"metric": "ppv"}),
    ("serial", PAIR | COVARIANCES),
    ("serial", {**PAIR, "dependence": Name("rare")}),
    ("shift_prior", {"probability": Name("p"), "source": Name("common"), "target": Name("rare")}),
    ("shrink", {"tests": COUNTS, **KINDS}),
    ("summary_of_findings", {"tests": COUNTS, "prevalence": 0.1, **LABEL}),
    ("sweep", {"frame": ROWS, **TRUTH, "score": Name("s"), **GROUPS, **SAMPLING}),
    ("undominated", {"frame": COUNTS, **KINDS}),
    ("plot.calibration", {"frame": ROWS, **TRUTH, "probability": Name("p")}),
    (
        "plot.flow",
        {"algorithm": pp.algorithm("A and B", {"A": LITERAL, "B": LITERAL}), "prevalence": 0.1},
    ),
    ("plot.forest", {"studies": COUNTS, **LABEL, **KINDS}),
    ("plot.forest", {"studies": COUNTS, **MODEL}),
    ("plot.headroom", {"frame": COUNTS, **LABEL}),
    ("plot.intervals", {"frame": COUNTS, **PREVALENCE, **LABEL}),
    ("plot.people", {"frame": COUNTS, **PREVALENCE, **LABEL}),
    ("plot.pr_curve", {"curve": CURVE, **GROUPS}),
    ("plot.predictive_values", {"frame": COUNTS, **LABEL}),
    ("plot.ratios", {"frame": COUNTS}),
    ("plot.roc_curve", {"curve": CURVE, **GROUPS}),
    ("plot.roc_space", {"frame": COUNTS, **LABEL}),
    ("plot.sroc", {"studies": COUNTS, **KINDS}),
    ("plot.sroc", {"studies": COUNTS, **MODEL}),
]
# These only build an expression. They never see a frame, so Polars reports a missing column.
EXPRESSION_FRAMES = {
    **dict.fromkeys(
        ["algorithm", "algorithm_from", "counts", "rates", "serial", "parallel"], TESTS
    ),
    **dict.fromkeys(["audit", "dependence", "labels", "ranking", "shift_prior"], ROWS),
}
FUNCTIONS = {
    prefix + name: getattr(module, name)
    for prefix, module in (("", pp), ("plot.", pp.plot))
    for name in module.__all__
    if inspect.isfunction(getattr(module, name))
}


def every_column_argument(calls):
    return pytest.mark.parametrize(
        ("function", "arguments", "parameter"),
        [
            pytest.param(function, arguments, parameter, id=f"{function}-{parameter}")
            for function, arguments in calls
            for parameter, value in arguments.items()
            if isinstance(value, Name)
        ],
    )


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    COUNTS.write_csv("tests.csv")
    COUNTS.write_parquet("tests.parquet")


BY_POSITION = ("function", "first", "second")


def call(function, arguments):
    """Call a function, giving by position the arguments that lead its signature."""
    values = {name: str(v) if isinstance(v, Name) else v for name, v in arguments.items()}
    leading = [values.pop(name) for name in BY_POSITION if name in values and "truth" not in values]
    return FUNCTIONS[function](*leading, **values)


def outcome(function, arguments):
    """What a call gives, in a form that can be compared."""
    result = call(function, arguments)
    if isinstance(result, pp.Rates):
        result = result.at(0.1).ppv()
    if isinstance(result, pp.Ranking):
        result = result.roc_auc()
    if isinstance(result, pl.Expr):
        return EXPRESSION_FRAMES[function].select(result)
    if isinstance(result, pl.DataFrame):
        return result
    if function.startswith("plot."):
        # A sum's last digit depends on the order in which threads finish, so round the data.
        tables = json.dumps(list(result.to_dict(validate=False)["datasets"].values()))
        return json.loads(tables, parse_float=lambda text: round(float(text), 10))
    return Path(arguments.get("output") or arguments["path"]).read_text("utf-8")


def test_every_function_and_every_column_argument_is_tried():
    assert {function for function, _ in CALLS} == set(FUNCTIONS)
    tried = {
        (f, name) for f, arguments in CALLS for name, v in arguments.items() if type(v) is Name
    }
    declared = {
        (name, parameter.name)
        for name, function in FUNCTIONS.items()
        for parameter in inspect.signature(function).parameters.values()
        if re.match(r"(float \| )?(Input|Column|By|Naming|Prevalence)\b", parameter.annotation)
    }
    assert len(declared) > 50
    assert declared - tried == set()


@every_column_argument(CALLS)
def test_a_column_may_be_a_name_or_an_expression(function, arguments, parameter):
    by_name = outcome(function, arguments)
    name = str(arguments[parameter])
    for expression in (pl.col(name), pl.coalesce(name, name)):
        found = outcome(function, arguments | {parameter: expression})
        if isinstance(by_name, pl.DataFrame):
            # A prevalence that is an expression also gets a column of its own.
            assert_frame_equal(found.select(by_name.columns), by_name)
        elif function == "score_files":
            assert pl.read_csv(found.encode())["ppv"].equals(pl.read_csv(by_name.encode())["ppv"])
        else:
            assert found == by_name


@every_column_argument(row for row in CALLS if row[0] not in EXPRESSION_FRAMES)
def test_a_missing_column_is_named(function, arguments, parameter):
    for missing in ("absent", pl.col("absent") * 1):
        with pytest.raises(pp.PrevalenceError, match="absent"):
            call(function, arguments | {parameter: missing})


@pytest.mark.parametrize(
    ("function", "arguments"), dict(reversed(CALLS)).items(), ids=list(dict(reversed(CALLS)))
)
def test_an_argument_of_the_wrong_type_is_our_error(function, arguments):
    escaped = {}
    for parameter in inspect.signature(FUNCTIONS[function]).parameters.values():
        is_switch = parameter.annotation in ("bool", "bool | None")  # any object is true or false
        if is_switch or parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        try:
            call(function, arguments | {parameter.name: object()})
        except pp.PrevalenceError:
            continue
        except Exception as error:
            escaped[parameter.name] = repr(error)
        else:
            escaped[parameter.name] = "no error"
    assert escaped == {}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: pp.rates([0.9], 0.9),
        lambda: pp.rates(sensitivity_limits=0.9),
        lambda: pp.labels("y", "guess", positive=[[1]]),
        lambda: pp.counts().interval("ppv", confidence="95%"),
        lambda: pp.serial(0.9, TEST),
        lambda: pp.compare(TEST, 0.9),
        lambda: pp.score("tests.csv"),
        lambda: pp.score(COUNTS, [1]),
        lambda: pp.sweep(),
    ],
)
def test_what_was_a_type_error_still_is_one(mistake):
    with pytest.raises(TypeError) as caught:
        mistake()
    assert isinstance(caught.value, pp.PrevalenceError)
