"""The same synthetic rows give the same answer by every route, or the route refuses."""

import numpy as np
import polars as pl
import pytest

import polars_prevalence as pp

REFUSALS = (pp.PrevalenceError, pl.exceptions.InvalidOperationError)
METRICS = ["sensitivity", "specificity", "ppv", "mcc"]
ASKED = {"confidence": 0.9}
FIGURES = [name + end for name in METRICS for end in ("", "_lower", "_upper")]
PREVALENCE = 0.02


def synthetic_rows(size=600):
    """Patients with several rows each, at three sites. `kind` is 0 or 1, or 2 for unclear."""
    random = np.random.default_rng(27)
    patient = random.integers(0, 120, size)
    truth = random.random(size) < random.beta(1, 2, 120)[patient]
    call = truth == (random.random(size) < random.beta(6, 1, 120)[patient])
    return pl.DataFrame(
        {
            "truth": truth.astype(int),
            "kind": np.where(random.random(size) < 0.05, 2, call),
            "spelling": random.integers(0, 4, size),
            "is_missing": random.random(size) < 0.03,
            "is_checked": random.random(size) < np.where(call, 0.9, 0.3),
            "patient": patient,
            "site": patient % 3,
            "group": np.where(random.random(size) < 0.5, "x", "y"),
            "w": random.choice([1.0, 2.5, 8.0], size),
            "n": random.integers(1, 4, size),
        }
    )


ROWS = synthetic_rows()
WORDS = [["neg", "Neg", " neg", "NEG "], ["pos", "Pos ", "POS", " pos"], ["equivocal"] * 4]
# How the negative, positive and unclear results are written, a missing one, and the options.
LABELS = {
    "numbers": ([[0] * 4, [1] * 4, [0] * 4], None, {}),
    "numbers as text": (
        [["0", "0.0", "false", " 0"], ["1", "1.0", "TRUE", "1 "], ["0"] * 4],
        "NA",
        {},
    ),
    "case and spaces": ([*WORDS[:2], WORDS[0]], "N/A", {"positive": "pos"}),
    "classes that differ in case": ([["a"] * 4, ["A"] * 4, ["a"] * 4], "", {"positive": "A"}),
    "unclear is wrong": (
        WORDS,
        ".",
        {"positive": "pos", "negative": "neg", "indeterminate": "wrong"},
    ),
}
DESIGNS = {
    "plain": {},
    "weights": {"weight": "w"},
    "frequencies": {"weight": "n", "frequency": True},
    "clusters": {"cluster": "patient", "weight": "w"},
    "strata": {"cluster": "patient", "strata": "site"},
    "audit": {"audit": True},
}


def written(labels, design):
    """The rows with their labels written in one way, and the same rows with plain Booleans."""
    spellings, missing, options = LABELS[labels]
    rows = ROWS.with_columns(has_truth=pl.col("is_checked") | (design != "audit"))
    truths, calls = [], []
    for row in rows.iter_rows(named=True):
        truths.append(spellings[row["truth"]][row["spelling"]] if row["has_truth"] else missing)
        calls.append(missing if row["is_missing"] else spellings[row["kind"]][3 - row["spelling"]])
    is_wrong = (pl.col("kind") == 2) & ("indeterminate" in options)
    clean = rows.with_columns(
        y=pl.when("has_truth").then(pl.col("truth") == 1),
        call=pl.when(~pl.col("is_missing")).then(
            pl.when(is_wrong).then(pl.col("truth") == 0).otherwise(pl.col("kind") == 1)
        ),
    )
    return rows.with_columns(y=pl.Series(truths), call=pl.Series(calls)), clean, options


def flags(options):
    for name, value in options.items():
        yield from [f"--{name}"] if value is True else [f"--{name}", value]


def figures(table):
    if "metrics" in table:
        table = table.unnest("metrics")
    names = [name if f"{name}_scored" not in table else f"{name}_scored" for name in FIGURES]
    return table.sort("group").select(names).to_numpy().astype(float)


def panel(test):
    return test.at(PREVALENCE).metrics(METRICS, **ASKED)


def routes_from_rows(rows, options, command):
    """Every way from labelled rows to the figures of each group."""
    counting = {name: value for name, value in options.items() if name != "audit"}
    count = pp.audit if "audit" in options else pp.labels
    asked = {"metrics": METRICS, "prevalence": PREVALENCE, "by": "group", **ASKED, **options}

    def by_command(path):
        line = ["--truth", "y", "--predicted", "call", "--by", "group", *flags(options | ASKED)]
        return command("evaluate", path, *line, "-p", PREVALENCE, "-m", ",".join(METRICS)).frame

    rows.write_csv("rows.csv")
    rows.write_parquet("rows.parquet")
    routes = {
        "evaluate": lambda: pp.evaluate(rows, "y", predicted="call", **asked),
        "lazy frame": lambda: rows.lazy().prevalence.evaluate("y", predicted="call", **asked),
        "command on CSV": lambda: by_command("rows.csv"),
        "command on Parquet": lambda: by_command("rows.parquet"),
    }
    if "strata" in options:  # an expression cannot see the clusters outside its group
        with pytest.raises(TypeError, match="strata"):
            count("y", "call", **counting)
        with pytest.raises(TypeError, match="strata"):
            pl.col("y").prevalence.labels("call", **counting)
        return routes
    routes["expression"] = lambda: rows.group_by("group").agg(panel(count("y", "call", **counting)))
    if "audit" not in options:
        test = pl.col("y").prevalence.labels("call", **counting)
        routes["namespace"] = lambda: rows.lazy().group_by("group").agg(panel(test)).collect()
        routes["cells"] = lambda: scored(rows.group_by("group").agg(test.cells()))
    return routes


def scored(table):
    return pp.score(table, METRICS, prevalence=PREVALENCE, **ASKED)


def routes_from_table(table, command):
    """Every way from a stored table to its figures."""
    table.write_parquet("stored.parquet")
    table.write_csv("stored.csv")
    stored = pl.read_parquet("stored.parquet")
    line = ["-p", PREVALENCE, "-m", ",".join(METRICS), *flags(ASKED)]

    def by_job():
        pp.score_files("stored.parquet", "again.parquet", METRICS, prevalence=PREVALENCE, **ASKED)
        return pl.read_parquet("again.parquet")

    return {
        "score": lambda: scored(stored),
        "lazy score": lambda: scored(pp.scan("stored.parquet")).collect(),
        "from_columns": lambda: stored.select("group", panel(pp.from_columns(stored))),
        "score_files": by_job,
        "command on a stored CSV": lambda: command("score", "stored.csv", *line).frame,
    }


def assert_all_agree(routes, expected):
    assert np.isfinite(expected).all()
    for name, route in routes.items():
        np.testing.assert_allclose(figures(route()), expected, rtol=1e-8, err_msg=name)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("labels", LABELS)
def test_rows_give_one_answer(labels, design, command):
    rows, clean, options = written(labels, design)
    routes = routes_from_rows(rows, options | DESIGNS[design], command)
    if design == "audit" and "indeterminate" in options:  # an unchecked row has no wrong result
        expected = routes["expression"]()
    else:
        asked = {"metrics": METRICS, "prevalence": PREVALENCE, **ASKED, **DESIGNS[design]}
        expected = pp.evaluate(clean, "y", predicted="call", by="group", **asked)
    assert_all_agree(routes, figures(expected))


@pytest.mark.parametrize("design", DESIGNS)
def test_labels_that_never_match_are_refused_by_every_route(design, command):
    rows, _, options = written("case and spaces", design)
    rows = rows.with_columns(
        call=pl.col("kind").replace_strict({1: "Positive"}, default="Negative")
    )

    def refuses(*arguments):
        raise pp.PrevalenceError(command(*arguments, status=1).stderr)

    for route in routes_from_rows(rows, options | DESIGNS[design], refuses).values():
        with pytest.raises(REFUSALS, match="write all the labels alike"):
            route()


@pytest.mark.parametrize("design", [name for name in DESIGNS if name != "audit"])
def test_a_cut_of_scores_is_a_test_like_any_other(design):
    _, rows, _ = written("numbers", design)
    rows = rows.with_columns(s=pl.col("call") + pl.col("spelling") / 10)
    options = {"by": "group", **DESIGNS[design]}
    expected = figures(scored(pp.evaluate(rows, "y", predicted="call", metrics="f1", **options)))
    routes = {
        "evaluate": lambda: scored(
            pp.evaluate(rows, "y", score="s", threshold=1, metrics="f1", **options)
        ),
        "sweep": lambda: scored(pp.sweep(rows, "y", "s", **options).filter(threshold=1)),
        "one_vs_rest": lambda: scored(
            pp.one_vs_rest(rows, "y", "call", **options).filter(pl.col("class").cast(pl.Boolean))
        ),
    }
    if design != "strata":
        test = pl.col("y").prevalence.ranking("s", **DESIGNS[design]).cut(1)
        routes["ranking"] = lambda: rows.group_by("group").agg(panel(test))
    assert_all_agree(routes, expected)


@pytest.mark.parametrize("design", [name for name in DESIGNS if name != "audit"])
def test_a_stored_table_gives_the_answer_of_its_rows(design, command):
    _, rows, _ = written("numbers", design)
    options = {"predicted": "call", "by": "group", **DESIGNS[design]}
    direct = pp.evaluate(rows, "y", metrics=METRICS, prevalence=PREVALENCE, **ASKED, **options)
    table = pp.evaluate(rows, "y", metrics="f1", **options)
    routes = routes_from_table(table, command)
    only_cells = {
        "counts": pp.counts(),
        "namespace": pl.col("tp").prevalence.counts(),
        "struct": pl.struct("tp", "fp", "fn", "tn").prevalence.confusion(),
    }
    if design in ("plain", "frequencies"):
        readers = only_cells
    else:
        readers = {"weighted": pp.counts(weighted=True)}
        for test in only_cells.values():
            with pytest.raises(REFUSALS, match="from_columns"):
                table.select(panel(test))
    for name, test in readers.items():
        routes[name] = lambda test=test: table.select("group", panel(test))
    assert_all_agree(routes, figures(direct))


@pytest.mark.filterwarnings("ignore:.*_scored")
@pytest.mark.parametrize("design", ["priors", "weighted priors", "pooled"])
def test_a_fitted_table_gives_one_answer(design, command):
    _, rows, _ = written("numbers", "plain")
    weight = "w" if design == "weighted priors" else None
    study = (pl.col("patient") % 6).alias("study")
    studies = pp.evaluate(
        rows, "y", predicted="call", by=["group", study], weight=weight, metrics="f1"
    )
    if design == "pooled":
        table = pp.pool(studies, by="group", **ASKED)
        extra = {"pooled": lambda: table.select("group", panel(pp.pooled()))}
    else:
        table = pp.shrink(studies).filter(study=0)
        extra = {}
        assert not np.allclose(figures(scored(table)), figures(scored(studies.filter(study=0))))
    assert_all_agree(routes_from_table(table, command) | extra, figures(scored(table)))
