"""`score`: what it adds to a table of tests, under which names, and what it refuses."""

import itertools

import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.edge_tables import LIMITED, PUBLISHED, TABLES

pytestmark = pytest.mark.usefixtures("backend")


def limits(frame, expr):
    return frame.select(expr).to_series().struct.unnest()


def test_score_finds_limits_and_mixes_them_with_counts():
    expected = limits(PUBLISHED, LIMITED.at(0.05).interval("ppv"))
    mixed = pl.concat([PUBLISHED, TABLES], how="diagonal")
    scored = pp.score(
        mixed, ["ppv", "verdict(ppv, at_least=0.2)"], prevalence=0.05, confidence=0.95
    )
    assert scored.columns[-4:] == ["ppv", "ppv_lower", "ppv_upper", "ppv_verdict"]
    counted = limits(TABLES, pp.counts().at(0.05).interval("ppv"))
    assert scored[:, -4:-1].rows() == expected.rows() + counted.rows()
    in_percent = PUBLISHED.select(pl.exclude("id") * 100)
    found = pp.score(in_percent, "ppv", prevalence=0.05, confidence=0.95, percent=True)[:, -3:]
    assert_frame_equal(
        found.rename(dict(zip(found.columns, expected.columns, strict=True))), expected
    )


def test_score_says_when_limits_or_a_method_do_not_apply():
    with pytest.warns(pp.PrevalenceWarning, match="neither counts nor limits"):
        scored = pp.score(PUBLISHED.select("sens", "spec"), "phi_e", confidence=0.95)
    assert scored["phi_e_lower"].is_null().all()
    with pytest.warns(pp.PrevalenceWarning, match="'jeffreys'` does not suit phi_e"):
        scored = pp.score(TABLES, confidence=0.95, method="jeffreys")
    assert scored["ppv_lower"].equals(
        limits(TABLES, pp.counts().interval("ppv", method="jeffreys"))["lower"]
    )
    with pytest.raises(ValueError, match="no column is the other"):
        pp.score(PUBLISHED.drop("sens_upper"), confidence=0.95)


RATES = pl.DataFrame({"test": ["b", "a"], "sensitivity": [0.9, 0.8], "specificity": [0.95, 0.99]})
COUNTS = pl.DataFrame({"tp": [90, 27], "fn": [10, 3], "fp": [5, 0], "tn": [95, 80]})
PANEL = [
    "ppv",
    "npv",
    "phi_e",
    "phi_n",
    "regime",
    "f1",
    "mcc",
    "f1_ratio",
    "fowlkes_mallows_ratio",
    "mcc_ratio",
]
PPV = [0.009 / (0.009 + 0.0495), 0.008 / (0.008 + 0.0099)]


def added(frame, *arguments, **keywords):
    return pp.score(frame, *arguments, **keywords).columns[frame.width :]


def test_the_default_panel_is_what_the_table_supports():
    assert added(COUNTS) == ["study_prevalence", "sensitivity", "specificity", *PANEL]
    assert added(RATES, prevalence=0.01) == ["prevalence", *PANEL]
    assert added(RATES) == ["phi_e", "phi_n", "f1_ratio", "fowlkes_mallows_ratio", "mcc_ratio"]
    assert added(COUNTS.drop("tn")) == ["sensitivity", "ppv", "f1"]
    assert_frame_equal(pp.score(COUNTS.clear()), pp.score(COUNTS).clear())


def test_all_has_every_metric_that_needs_no_parameter():
    names = added(COUNTS, "all", prevalence=0.1)
    assert {"prevalence", "chi_square", "headroom", "blind_spot", "expected_fp"} <= set(names)
    assert "fbeta" not in names
    assert "chi_square" not in added(RATES, "all", prevalence=0.1)


def test_parameters_and_expressions():
    asked = [
        "fbeta(2)",
        "prevalence_for_ppv(0.9)",
        "headroom(fbeta, beta=2)",
        "expected(10)",
        "ppv",
    ]
    names = added(COUNTS, [*asked, (pl.col("ppv") > 0.95).alias("good"), "ppv", pp.counts().dor()])
    assert names[1:5] == ["fbeta_2", "prevalence_for_ppv_0.9", "headroom_fbeta_2", "expected_tp_10"]
    assert names[-3:] == ["ppv", "good", "dor"]
    survey = COUNTS.with_columns(seen=0.22)
    assert pp.score(survey, "true_prevalence(seen)")[0, -1] == pytest.approx(0.2)


def test_kinds_of_frame():
    expected = pp.score(RATES, prevalence=0.01)
    table = RATES.to_arrow()
    stream = pa.RecordBatchReader.from_batches(table.schema, table.to_batches())
    indexed = RATES.to_pandas().set_index("test")
    for other in (table, stream, RATES.to_pandas(), indexed):
        assert_frame_equal(pp.score(other, prevalence=0.01), expected)
    assert_frame_equal(pp.score(RATES.lazy(), prevalence=0.01).collect(), expected)
    assert pp.score(pd.DataFrame({"sens": [float("nan")], "spec": [0.9]}))["phi_e"][0] is None
    with pytest.raises(TypeError, match=r"pp\.scan"):
        pp.score("tests.csv")


def test_a_lazy_frame_is_not_collected():
    def refuse(_):
        raise AssertionError

    lazy = RATES.lazy().map_batches(refuse, schema=RATES.schema)
    assert isinstance(pp.score(lazy, prevalence=[0.1, 0.2]), pl.LazyFrame)


def test_large_frames_keep_their_order():
    rows = pl.select(tp=pl.int_range(300_000), fn=7, fp=3, tn=50)
    scored = pp.score(rows, ["ppv"], prevalence=[0.5, 0.1])
    assert scored["tp"].to_list() == [n for n in range(300_000) for _ in range(2)]
    assert scored["prevalence"].to_list() == [0.5, 0.1] * 300_000
    assert_frame_equal(
        pp.score(rows, "mcc").drop("study_prevalence"), rows.with_columns(pp.counts().mcc())
    )


@pytest.mark.parametrize("names", [("Sens", "SPEC"), ("recall", "tnr"), ("TPR", " Specificity ")])
def test_usual_names(names):
    frame = RATES.rename(dict(zip(RATES.columns[1:], names, strict=True)))
    assert pp.score(frame, prevalence=0.01)["ppv"].to_list() == pytest.approx(PPV)


def test_finding_columns():
    spelled = COUNTS.rename({"tp": "True Positives", "fp": "false_positives", "fn": "FN"})
    assert pp.score(spelled)["ppv"][0] == 18 / 19
    assert pp.score(RATES.with_columns(sens=0.1), prevalence=0.01)[
        "ppv"
    ].to_list() == pytest.approx(PPV)
    two = RATES.rename({"sensitivity": "Sens"}).with_columns(recall=0.1)
    with pytest.raises(ValueError, match="'Sens', 'recall' could each be sensitivity"):
        pp.score(two)
    assert pp.score(two, columns={"sensitivity": "recall"})["sensitivity"].to_list() == [0.1, 0.1]


@pytest.mark.parametrize(
    ("frame", "keywords", "message"),
    [
        (RATES, {"metrics": ["ppv"]}, "ppv depends on the prevalence, so give one"),
        (RATES, {"metrics": ["chi_square"]}, "counts"),
        (RATES, {"metrics": ["prevalence_threshold"]}, "Did you mean 'phi_e'"),
        (RATES, {"metrics": ["fbeta_ratio"]}, r"ask for fbeta_ratio\(beta\)"),
        (RATES, {"metrics": ["phi_e(2)"]}, "takes no parameters"),
        (RATES, {"metrics": []}, "empty"),
        (RATES, {"prevalence": []}, "one or more numbers"),
        (RATES, {"prevalence": {"north": 0.1}}, "To name the scenarios, give a frame"),
        (RATES, {"prevalence": [0.1, 5]}, "got 5"),
        (RATES, {"prevalence": "1%"}, "no column '1%'"),
        (RATES, {"prevalence": pl.DataFrame({"p": [0.1]})}, "need a 'prevalence' column"),
        (RATES, {"prevalence": pl.DataFrame({"prevalence": [7]})}, "of a scenario must be"),
        (RATES, {"columns": {"sens": "test"}}, "not a role"),
        (RATES, {"columns": {"sensitivity": "Se"}}, "no column 'Se'"),
        (RATES, {"percent": ["tp"]}, "cannot be a percentage"),
        (RATES, {"method": "exact"}, "give `confidence"),
        (RATES, {"method": "best", "confidence": 0.95}, "must be one of"),
        (RATES, {"prevalence": pl.col("nope") / 2}, "^prevalence: there is no column 'nope'"),
        (RATES, {"prevalence": cs.float()}, "prevalence must be one column"),
        (RATES, {"prevalence": cs.integer()}, "matches no column"),
        (RATES, {"prevalence": pl.col("test").cast(pl.Int64)}, "conversion"),
        (RATES, {"columns": {"sensitivity": pl.col("Se") / 100}}, "no column 'Se'"),
        (RATES, {"columns": {"sensitivity": cs.float()}}, "sensitivity must be one column"),
        (RATES, {"metrics": ["phi_e", pl.col("nope") + 1]}, "^metrics: there is no column 'nope'"),
        (RATES, {"metrics": [pl.col("test").cast(pl.Float64).alias("x")]}, "conversion"),
        (RATES, {"metrics": "true_prevalence(nope)"}, "there is no column 'nope'"),
        (COUNTS, {"metrics": "verdict(ppv, at_least=nope)"}, "there is no column 'nope'"),
        (RATES.drop("specificity"), {}, "no column for specificity"),
        (COUNTS.drop("fp"), {}, "no column for fp"),
        (COUNTS.drop("tn"), {"prevalence": 0.1}, "true negatives"),
        (COUNTS.drop("tn").with_columns(prevalence=0.1), {}, "'prevalence': None"),
        (COUNTS.drop("tn"), {"metrics": ["mcc"]}, "true negatives"),
    ],
)
def test_mistakes(frame, keywords, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.score(frame, **keywords)


def test_an_invalid_value_is_named_with_its_row():
    frame = RATES.with_columns(specificity=pl.Series([0.95, 99]))
    message = r"^row index 1: specificity \(column 'specificity'\) .* got 99.0. If that is a perc"
    with pytest.raises(pp.InvalidValueError, match=message):
        pp.score(frame, prevalence=[0.1, 0.2])
    lenient = pp.score(frame, ["ppv", "fnr"], prevalence=0.01, strict=False)
    assert lenient.select("ppv", "fnr").rows() == [pytest.approx((PPV[0], 0.1)), (None, None)]


def test_percent():
    frame = pl.DataFrame({"Sens": [90, 80], "Spec": [95, 99], "prevalence": [1, 1]})
    scored = pp.score(frame, percent=["sensitivity", "specificity", "prevalence"])
    assert scored["specificity"].to_list() == [0.95, 0.99]
    assert scored["ppv"].to_list() == pytest.approx(PPV)
    assert_frame_equal(scored.select(frame.columns), frame)
    with pytest.raises(ValueError, match=r"prevalence .* got 5"):
        pp.score(frame.with_columns(prevalence=5), percent=True)
    with pytest.raises(ValueError, match="between 0 and 100, got 101"):
        pp.score(frame.with_columns(Sens=101), percent=True)


def test_where_the_prevalence_comes_from():
    own = RATES.with_columns(Prevalence=0.01, local=0.5)
    assert pp.score(own)["ppv"].to_list() == pytest.approx(PPV)
    assert added(own, ["ppv"], prevalence="local") == ["ppv"]
    assert pp.score(COUNTS.with_columns(prevalence=0.02))["ppv"][0] == pytest.approx(18 / 67)
    halved = pp.score(RATES.with_columns(x=0.02), "ppv", prevalence=pl.col("x") / 2)
    assert halved["prevalence"].to_list() == [0.01, 0.01]
    at_threshold = pp.score(RATES, ["phi_e", "ppv"], prevalence="phi_e")
    assert at_threshold["prevalence"].to_list() == at_threshold["phi_e"].to_list()
    assert at_threshold["ppv"].to_numpy() == pytest.approx(1 - at_threshold["phi_e"].to_numpy())


def test_scenarios():
    scenarios = pl.DataFrame({"region": ["north", "south"], "prevalence": [0.5, 0.01]})
    for given in (scenarios, scenarios.lazy(), scenarios.to_pandas()):
        scored = pp.score(RATES, ["ppv"], prevalence=given)
        assert scored.columns == [*RATES.columns, "region", "prevalence", "ppv"]
        assert scored["region"].to_list() == ["north", "south"] * 2
        assert scored["ppv"][1::2].to_list() == pytest.approx(PPV)
    with pytest.warns(pp.PrevalenceWarning, match="test_scenario"):
        assert pp.score(RATES, prevalence=scenarios.rename({"region": "test"}))["test"][0] == "b"


def test_no_input_column_is_overwritten():
    frame = RATES.with_columns(PPV=1, prevalence=0.3, _pp0=7, _pp_1=8)
    with pytest.warns(
        pp.PrevalenceWarning, match="'prevalence_scored', 'ppv_scored', 'test_scored'"
    ):
        scored = pp.score(frame, ["ppv", pl.col("test").str.to_uppercase()], prevalence=0.01)
    assert_frame_equal(scored.select(frame.columns), frame)
    assert scored["ppv_scored"].to_list() == pytest.approx(PPV)


@pytest.mark.parametrize("frame", [RATES, COUNTS, RATES.rename({"sensitivity": "Sens"})])
def test_scoring_our_own_output_again(frame):
    once = pp.score(frame, prevalence=0.01)
    with pytest.warns(pp.PrevalenceWarning):
        thrice = pp.score(pp.score(once))
    assert (
        thrice["ppv"].to_list()
        == thrice["ppv_scored"].to_list()
        == thrice["ppv_scored_2"].to_list()
    )


def test_each_row_uses_its_counts_or_else_its_rates():
    frame = pl.DataFrame(
        {
            "tp": [90, None, None, 9],
            "fn": [10, None, None, 1],
            "fp": [5, 1, None, 0],
            "tn": [95, None, None, None],
            "sens": [93.0, 0.8, None, None],
            "spec": [-1.0, 0.99, None, None],
        }
    )
    scored = pp.score(frame, prevalence=0.01)
    assert scored["sensitivity"].to_list() == [0.9, 0.8, None, 0.9]
    assert scored["ppv"].to_list() == [*map(pytest.approx, PPV), None, None]
    assert pp.score(frame)["ppv"].to_list() == [18 / 19, None, None, 1]
    notes = frame.with_columns(sens=pl.lit("see table 2"))
    assert pp.score(notes.head(1))["sensitivity"].to_list() == [0.9]
    with pytest.raises(ValueError, match=r"row index 1: .*has type String"):
        pp.score(notes)


def test_a_parameter_is_never_lost_or_misnamed():
    test = pl.DataFrame({"sens": [0.9], "spec": [0.95]})
    asked = ["expected_cost(fn=5, fp=100)", "expected_cost(5, 100)"]
    scored = pp.score(test, asked, prevalence=0.01)
    assert scored["expected_cost_100_5", "expected_cost_5_100"].row(0) == pytest.approx(
        (4.955, 0.3475)
    )
    for mistake in ({"beta": 0.5}, {"betta": 0.5}):
        with pytest.raises(pp.PrevalenceError, match="fbeta takes beta"):
            pp.counts().interval("fbeta(2)", **mistake)


@pytest.mark.parametrize(
    "keywords",
    [
        {"metrics": 5},
        {"metrics": [None]},
        {"prevalence": True},
        {"columns": 5},
        {"columns": ["sensitivity"]},
        {"columns": {"sensitivity": ["test"]}},
        {"percent": 1},
        {"percent": [1]},
        {"confidence": "95%"},
        {"confidence": 0.95, "method": ["exact"]},
    ],
    ids=str,
)
def test_a_wrong_type_is_our_error_and_a_type_error(keywords):
    with pytest.raises(pp.PrevalenceError) as caught:
        pp.score(RATES, **keywords)
    assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize(
    "keywords",
    [
        {"prevalence": pl.col("nope") / 2},
        {"columns": {"sensitivity": 1 - pl.col("nope")}},
        {"metrics": pl.col("nope").abs()},
        {"metrics": "true_prevalence(nope)"},
        {"metrics": "true_prevalence(nope)", "prevalence": [0.1, 0.2]},
    ],
)
def test_a_lazy_frame_reports_a_missing_column_at_once(keywords):
    with pytest.raises(pp.PrevalenceError, match="there is no column 'nope'"):
        pp.score(RATES.lazy(), **keywords)


def test_a_role_may_be_an_expression_or_a_selector():
    frame = pl.DataFrame({"found": [90, 80], "alarms": [0.05, 0.01], "per_mille": 10, "_pp": 0})
    roles = {
        "sensitivity": pl.col("found") / 100,
        "specificity": 1 - cs.starts_with("al").as_expr(),
    }
    for prevalence in (0.01, [0.01], pl.col("per_mille") / 1000):
        scored = pp.score(frame, "ppv", prevalence=prevalence, columns=roles)
        assert scored.columns == [*frame.columns, "prevalence", "ppv"]
        assert scored["ppv"].to_list() == pytest.approx(PPV)
    roles["prevalence"] = pl.col("per_mille") / 1000
    assert_frame_equal(pp.score(frame.lazy(), "ppv", columns=roles).collect(), scored)
    with pytest.raises(ValueError, match=r"row index 0: sensitivity \(column 'found'\) .* got 9"):
        pp.score(frame, columns={**roles, "sensitivity": pl.col("found") / 10})


@pytest.mark.parametrize("picked", [pl.col("Se"), cs.by_name("Se")], ids=str)
def test_picking_a_column_is_like_naming_it(picked):
    frame = PUBLISHED.rename({"sens": "Se", "sens_lower": "Se low", "sens_upper": "Se high"})
    options = {"metrics": "ppv", "prevalence": 0.1, "confidence": 0.95}
    named = pp.score(frame, columns={"sensitivity": "Se"}, **options)
    assert named["ppv_lower"].is_not_null().any()
    assert_frame_equal(pp.score(frame, columns={"sensitivity": picked}, **options), named)


def test_a_selector_among_the_metrics_sees_no_temporary_column():
    total = pl.sum_horizontal(cs.float()).alias("total")
    roles = {"sensitivity": pl.col("sensitivity") / 2}
    scored = pp.score(RATES, ["ppv", total], prevalence=[0.1], columns=roles)
    expected = scored.drop("total").select(total)["total"]
    assert scored["total"].to_list() == pytest.approx(expected.to_list())


STUDIES = pl.DataFrame(  # synthetic
    {"tp": [45, 30, 60, 22], "fn": [5, 12, 2, 6], "fp": [9, 2, 30, 7], "tn": [90, 98, 120, 70]}
)
FNR = ["fnr", "fnr_lower", "fnr_upper"]


@pytest.mark.parametrize(
    ("pooled_at", "scored_at", "lazy"),
    [(0.95, 0.99, False), (0.95, 0.99, True), (0.9, 0.95, False), (0.9, 0.95, True)],
)
def test_a_pooled_rate_gets_limits_at_the_asked_level(pooled_at, scored_at, lazy):
    pooled = pp.pool(STUDIES, confidence=pooled_at)
    with pytest.warns(pp.PrevalenceWarning, match="'sensitivity_lower_scored'"):
        scored = pp.score(
            pooled.lazy() if lazy else pooled, ["sensitivity", "fnr"], confidence=scored_at
        )
    scored = scored.lazy().collect()
    assert_frame_equal(scored.select(pooled.columns), pooled)
    found = scored.select("sensitivity_lower_scored", "sensitivity_upper_scored").row(0)
    expected = pp.pool(STUDIES, confidence=scored_at)["sensitivity_lower", "sensitivity_upper"]
    assert found == pytest.approx(expected.row(0))
    assert found == pytest.approx((1 - scored["fnr_upper"][0], 1 - scored["fnr_lower"][0]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("level", "lazy"), list(itertools.product([0.95, 0.9], [False, True])))
def test_a_pooled_rate_keeps_limits_that_are_at_the_asked_level(level, lazy):
    pooled = pp.pool(STUDIES, confidence=level)
    scored = pp.score(pooled.lazy() if lazy else pooled, ["sensitivity", "fnr"], confidence=level)
    assert scored.collect_schema().names() == [
        *pooled.columns,
        *FNR,
        "fnr_prediction_lower",
        "fnr_prediction_upper",
    ]


def test_a_lazy_pooled_table_that_records_no_level_is_taken_to_be_at_95():
    stored = pp.pool(STUDIES).drop("confidence", "quantile", "degrees_of_freedom").lazy()
    scored = pp.score(stored, "sensitivity", confidence=0.95)
    assert scored.collect_schema() == stored.collect_schema()
    with pytest.warns(pp.PrevalenceWarning, match="'sensitivity_lower_scored'"):
        pp.score(stored, "sensitivity", confidence=0.9)


def test_published_limits_keep_one_level_in_the_whole_row():
    table = pl.DataFrame(
        {"sensitivity": [0.9], "sensitivity_lower": 0.8, "sensitivity_upper": 0.95, "spec": 0.9}
    )
    with pytest.warns(pp.PrevalenceWarning, match="'sensitivity_lower_scored'"):
        row = pp.score(table, ["sensitivity", "fnr"], confidence=0.99).row(0, named=True)
    assert row["sensitivity_lower_scored"] < row["sensitivity_lower"] == 0.8
    assert row["fnr_upper"] == pytest.approx(1 - row["sensitivity_lower_scored"])


def test_a_metric_at_the_studys_own_prevalence_shows_it():
    counts = pl.DataFrame({"tp": [90, 9], "fp": [5, 5], "fn": [10, 1], "tn": [95, 85]})
    scored = pp.score(counts, "ppv")
    assert scored.columns == [*counts.columns, "study_prevalence", "ppv"]
    assert scored["study_prevalence"].to_list() == [0.5, 0.1]
    asked = {"metrics": "npv", "confidence": 0.95}
    assert pp.score(scored, **asked).drop("ppv").equals(pp.score(counts, **asked))
    for other in (pp.score(counts, "youden"), pp.score(counts, "ppv", prevalence=0.1)):
        assert "study_prevalence" not in other


def test_a_percent_header_over_the_prevalence_must_be_settled():
    table = pl.DataFrame({"sensitivity": [0.9], "specificity": [0.95], "Prevalence (%)": [0.5]})
    rates, scenarios = table.drop("Prevalence (%)"), table.select("Prevalence (%)")
    routes = [
        lambda **how: pp.score(table, "ppv", **how)["ppv"],
        lambda **how: pp.score(table, "ppv", prevalence="Prevalence (%)", **how)["ppv"],
        lambda **how: pp.score(rates, "ppv", prevalence=scenarios, **how)["ppv"],
        lambda **how: table.select(pp.from_columns(table, **how).ppv())["ppv"],
        lambda **how: pp.plot.intervals(table, "ppv", **how).data["value"],
    ]
    for route in routes:
        with pytest.raises(pp.PrevalenceError, match=r"percent=\['prevalence'\].*percent=False"):
            route()
        assert route(percent=False).item() == pytest.approx(90 / 95)
        assert route(percent=["prevalence"]).item() == pytest.approx(0.45 / (0.45 + 4.975))
    with pytest.raises(pp.PrevalenceError, match="states a unit"):
        pp.score(table, "ppv", percent=["sensitivity"])
    with pytest.raises(pp.PrevalenceError, match="/ 100"):
        pl.col("sensitivity").prevalence.ppv("specificity", "Prevalence (%)")
    with pytest.raises(pp.PrevalenceError, match=r"pp\.scan has read"):
        pp.score(rates.with_columns(sensitivity=90, sensitivity_parsed=0.9), percent=True)
    all_in_percent = table.with_columns(sensitivity=90, specificity=95)
    assert pp.score(all_in_percent, "ppv", percent=True)["ppv"].item() == pytest.approx(
        0.45 / 5.425
    )
