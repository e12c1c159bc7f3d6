"""`shrink`, and what reads its priors. The fit itself is tested in `tests/numerics`."""

import warnings

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import chi2_contingency
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp
from benchmarks.coverage import shrinkage
from polars_prevalence._evidence.catalogue import SHRUNK_NOTE
from tests.numerics.test_beta_binomial import lightest_supported_prior

CELLS = ["tp", "fn", "fp", "tn"]
PRIORS = [f"{cell}_prior" for cell in CELLS]
RATES = ["sensitivity", "specificity"]
TESTS = shrinkage.catalogues("spread", 20, 2, "mixed").select("catalogue", "test", *CELLS)
AT_ONE_PERCENT = {"prevalence": 0.01, "confidence": 0.95}


def published(counts):
    return pp.score(counts, RATES, confidence=0.95).drop(CELLS)


def with_priors(frame, *values):
    return frame.with_columns(
        pl.lit(value, pl.Float64).alias(name) for name, value in zip(PRIORS, values, strict=True)
    )


def test_the_priors_are_added_and_nothing_else_changes():
    shrunk = pp.shrink(TESTS)
    assert shrunk.columns == [*TESTS.columns, *PRIORS]
    assert_frame_equal(shrunk.drop(PRIORS), TESTS)
    tp, fn, fp, tn = (TESTS[cell].to_numpy() for cell in CELLS)
    expected = [*lightest_supported_prior(tp, fn), *lightest_supported_prior(tn, fp)[::-1]]
    assert shrunk.select(PRIORS).unique().rows() == [pytest.approx(expected, rel=2e-3)]


@pytest.mark.parametrize("spread", ["close", "spread"])
def test_binning_many_large_studies_does_not_move_the_prior(spread):
    tests = shrinkage.catalogues(spread, 1000, 1, "5000/20000")
    expected = lightest_supported_prior(tests["tp"].to_numpy(), tests["fn"].to_numpy())
    found = pp.shrink(tests).select("tp_prior", "fn_prior").row(0)
    assert found == pytest.approx(expected, rel=5e-4)


def test_any_kind_of_table_and_column_gives_the_same_priors():
    expected = pp.shrink(TESTS)
    for table in (TESTS.lazy(), TESTS.to_pandas(), TESTS.to_arrow()):
        assert_frame_equal(pp.shrink(table), expected)
    assert_frame_equal(TESTS.prevalence.shrink(), expected)
    awkward = TESTS.select("tp", "fp", "tn", pl.sum_horizontal("tp", "fn").alias("_pptp"))
    found = pp.shrink(awkward, columns={"fn": pl.col("_pptp") - pl.col("tp")})
    assert_frame_equal(found, awkward.hstack(expected.select(PRIORS)))


@pytest.mark.parametrize("by", ["group", ["group", "catalogue"], cs.string(), pl.col("group") + ""])
def test_each_group_is_fitted_alone_and_null_is_a_group(by):
    group = pl.when(pl.col("catalogue") == 0).then(pl.lit("a"))
    tests = TESTS.with_columns(group=group).sort("test", "catalogue")
    alone = pl.concat(map(pp.shrink, tests.partition_by("catalogue"))).sort("test", "catalogue")
    assert_frame_equal(pp.shrink(tests, by=by), alone, rel_tol=1e-3)


@pytest.mark.parametrize("method", [None, "mover", "exact"])
def test_at_a_given_prevalence_priors_act_as_further_counts(backend, method):
    shrunk = with_priors(TESTS, 9, 1.5, 2, 60)
    summed = shrunk.select(pl.col(cell) + pl.col(f"{cell}_prior") for cell in CELLS)
    asked = [*RATES, "lr_negative", "dor", "ppv", "npv", "f1", "verdict(ppv, at_least=0.3)"]
    expected = pp.score(summed, asked, method=method, **AT_ONE_PERCENT).drop(CELLS)
    found = pp.score(shrunk, asked, method=method, **AT_ONE_PERCENT)
    assert_frame_equal(found.select(expected.columns), expected)


@pytest.mark.parametrize(("method", "theirs"), [("wilson", "wilson"), ("exact", "beta")])
def test_a_rate_has_the_binomial_limits_of_its_summed_counts(method, theirs):
    found = pp.score(with_priors(TESTS, 9, 1, 2, 60), "sensitivity", confidence=0.9, method=method)
    expected = proportion_confint(TESTS["tp"] + 9, TESTS["tp"] + TESTS["fn"] + 10, 0.1, theirs)
    np.testing.assert_allclose(
        found["sensitivity_lower", "sensitivity_upper"], np.transpose(expected)
    )


def test_at_its_own_prevalence_a_row_agrees_with_its_shrunk_rates(backend):
    study = pl.DataFrame({"tp": 30, "fn": 0, "fp": 0, "tn": 70})
    row = pp.score(with_priors(study, 8, 2, 3, 27), "all", confidence=0.95).row(0, named=True)
    # 38/40 of the 30 cases are found, and 3/100 of the 70 controls are flagged.
    assert row["prevalence"] == pytest.approx(0.3)
    assert row["ppv"] == pytest.approx(28.5 / (28.5 + 2.1))
    assert row["accuracy"] == pytest.approx((28.5 + 67.9) / 100)
    assert row["ppv_lower"] < row["ppv"] < row["ppv_upper"] < 1
    limits = (row["prevalence_lower"], row["prevalence_upper"])
    assert limits == pytest.approx(proportion_confint(30, 100, method="wilson"))
    observed = chi2_contingency([[30, 0], [0, 70]], correction=False).statistic
    assert row["chi_square"] == pytest.approx(observed)


def test_fewer_errors_never_give_a_worse_limit():
    errors = pl.Series(range(6))
    tests = pl.DataFrame({"tp": 90, "fn": 10, "fp": errors, "tn": 300 - errors})
    for prior in (0.001, 0.2, 0.9, 3):
        scored = pp.score(with_priors(tests, 9, 1, prior, 20), ["ppv", "dor"], **AT_ONE_PERCENT)
        assert scored["ppv_lower"].is_sorted(descending=True)
        assert scored["dor_lower"].is_sorted(descending=True)


@pytest.mark.filterwarnings("ignore:the table already has")
@pytest.mark.parametrize("table", [TESTS, published(TESTS)], ids=["counts", "rates"])
@pytest.mark.parametrize("nothing", [None, 0])
def test_a_row_without_priors_is_scored_as_in_any_table(table, nothing, backend):
    asked = ["ppv", "mcc", "dor"]
    found = pp.score(with_priors(table, *[nothing] * 4), asked, **AT_ONE_PERCENT)
    assert_frame_equal(found.drop(PRIORS), pp.score(table, asked, **AT_ONE_PERCENT))


def test_wilson_limits_shrink_as_their_counts_do():
    flipped = TESTS.rename({"tp": "fn", "fn": "tp"})  # its sensitivities are under a half
    for counts in (TESTS, flipped):
        expected = pp.score(pp.shrink(counts), "ppv", **AT_ONE_PERCENT).select(cs.matches("^p|ior"))
        in_percent = published(counts).with_columns(cs.float() * 100)
        shrunk = pp.shrink(in_percent, percent=True)
        found = pp.score(shrunk, "ppv", percent=True, **AT_ONE_PERCENT)
        assert_frame_equal(found.select(expected.columns), expected, rel_tol=1e-3)
        without_limits = pp.score(shrunk, "ppv", percent=True, prevalence=0.01)
        assert_frame_equal(without_limits["ppv",], found["ppv",])


def test_a_table_may_mix_counts_and_limits():
    mixed = pl.concat([TESTS[:15], published(TESTS[15:])], how="diagonal")
    expected = pp.score(pp.shrink(TESTS), "ppv", prevalence=0.01)
    found = pp.score(pp.shrink(mixed), "ppv", prevalence=0.01)
    assert_frame_equal(found["ppv",], expected["ppv",], rel_tol=1e-3)


def test_printed_rates_are_not_passed_off_as_shrunk_ones():
    with pytest.warns(pp.PrevalenceWarning, match="'sensitivity_scored'"):
        found = pp.score(pp.shrink(published(TESTS)), "sensitivity", confidence=0.95)
    assert found["sensitivity_scored"].std() < found["sensitivity"].std()
    assert (found["sensitivity_scored_lower"] != found["sensitivity_lower"]).all()


def test_a_lopsided_interval_counts_for_no_more_than_its_longer_side():
    row = pl.DataFrame({"sens": 0.98, "sens_lower": 0.9781, "sens_upper": 0.9969, "spec": 0.9})
    found = pp.score(with_priors(row, 0.98, 0.02, None, None), "sensitivity", confidence=0.95)
    assert found["sensitivity_lower"].item() == pytest.approx(0.98 - 0.0169, abs=1e-4)


def test_weights_count_at_their_effective_size():
    weighted = TESTS.with_columns(
        **{cell: 7 * pl.col(cell) for cell in CELLS},
        **{f"{cell}_variance": 49 * pl.col(cell) for cell in CELLS},
    ).filter(pl.min_horizontal(CELLS) > 0)
    plain = TESTS.filter(pl.min_horizontal(CELLS) > 0)
    found, expected = (pp.score(pp.shrink(t), "ppv", prevalence=0.01) for t in (weighted, plain))
    assert_frame_equal(found[*PRIORS, "ppv"], expected[*PRIORS, "ppv"], rel_tol=1e-3)


def test_a_pooled_row_takes_a_prior_as_its_printed_limits_would():
    pooled = with_priors(pp.pool(TESTS, by=pl.col("test") // 2), 9, 1, 2, 60)
    as_printed = pooled.select(cs.matches("^(sensitivity|specificity)(_lower|_upper)?$"), *PRIORS)
    found, expected = (pp.score(table, "ppv", **AT_ONE_PERCENT) for table in (pooled, as_printed))
    assert_frame_equal(found["ppv", "ppv_lower"], expected["ppv", "ppv_lower"])


def test_pooled_rows_are_fitted_at_the_size_that_their_standard_errors_show():
    pooled = pp.pool(TESTS, by=pl.col("test") // 2)
    rate, error = pooled["sensitivity", "logit_sensitivity_se"].to_numpy().T
    # A logit's variance is 1/hits + 1/misses.
    counts = pl.DataFrame({"tp": 1 / (1 - rate) / error**2, "fn": 1 / rate / error**2})
    expected = pp.shrink(counts.with_columns(fp="fn", tn="tp"))["tp_prior", "fn_prior"]
    assert_frame_equal(pp.shrink(pooled)["tp_prior", "fn_prior"], expected, rel_tol=1e-3)


def test_cautious_weighted_sizes_do_not_hide_real_differences():
    found = shrinkage.results(shrinkage.as_weighted, ["spread"], [200], ["100/300"], draws=30)
    assert found.filter("shrunk")["coverage"].item() >= 0.93


def test_pooling_ignores_priors():
    assert_frame_equal(pp.pool(pp.shrink(TESTS), by="catalogue"), pp.pool(TESTS, by="catalogue"))


def test_a_lone_row_and_a_failed_fit_are_left_with_a_warning():
    others = pl.DataFrame(
        {"catalogue": [2, 3, 3], "test": 0, "tp": [9, 9, 7], "fn": [1, 1, 3], "fp": 0, "tn": 20},
        schema=TESTS.schema,
    )
    with pytest.warns(pp.PrevalenceWarning) as caught:
        shrunk = pp.shrink(pl.concat([TESTS, others]), by="catalogue")
    assert [str(warning.message).partition(" others")[0][:62] for warning in caught] == [
        "the sensitivity is left as it is in '2': one row has no",
        "the specificity is left as it is in '2': one row has no",
        "the specificity is left as it is in '3': no prior could be fit",
    ]
    assert shrunk.select(PRIORS).null_count().row(0) == (1, 1, 3, 3)
    scored = pp.score(shrunk.tail(3), RATES)
    assert scored["specificity"].to_list() == [1, 1, 1]
    assert scored["sensitivity"][0] == 0.9 > scored["sensitivity"][1]


def specificity_priors(fp, controls=300, **options):
    tests = pl.DataFrame({"fp": fp, "n": controls}).with_columns(tp=90, fn=10)
    tests = tests.with_columns(tn=pl.col("n") - pl.col("fp"))
    return pp.shrink(tests, **options)["tn_prior", "fp_prior"].to_numpy()


def test_a_cluster_of_duds_is_fitted_apart():
    good = np.array([4, 5, 6, 6, 7, 8, 6])
    duds = np.array([60, 70])
    apart = [lightest_supported_prior(300 - fp, fp) for fp in (good, duds)]
    with warnings.catch_warnings(action="error"):
        found = specificity_priors([*good, *duds])
    np.testing.assert_allclose(found, np.repeat(apart, [7, 2], axis=0), rtol=2e-3)
    # The first group has no duds, and the second has those above.
    is_second = pl.int_range(pl.len()) >= 7
    grouped = specificity_priors([*good, *good, *duds], by=is_second)
    np.testing.assert_allclose(grouped, np.repeat(apart, [14, 2], axis=0), rtol=2e-3)


def test_a_small_study_without_an_error_is_no_dud():
    found = specificity_priors([0, 4, 5, 6, 6, 7, 8, 6, 60, 70], [3, *[300] * 9])
    assert list(found[0]) == list(found[1]) != list(found[-1])


@pytest.mark.parametrize("fp", [[4, 5, 6, 6, 7, 8, 6, 60], [0, 0, 0, 0, 0, 60, 70]])
def test_one_dud_is_no_cluster_and_nor_are_the_only_tests_that_err(fp):
    expected = lightest_supported_prior(300 - np.array(fp), np.array(fp))
    np.testing.assert_allclose(specificity_priors(fp), [expected] * len(fp), rtol=2e-3)


def test_the_tail_of_a_wide_spread_is_seldom_taken_for_duds():
    shrunk = pp.shrink(shrinkage.catalogues("spread", 200, 100, "mixed"), by="catalogue")
    assert shrunk.select(PRIORS).n_unique() < 110


def test_the_winner_keeps_its_lower_limit_among_duds():
    found = shrinkage.results(
        spreads=["3% duds", "15% duds"], tests=[200], studies=["mixed"], draws=200
    )
    assert found.filter("shrunk")["winner_holds"].min() >= 0.93


def test_a_rate_without_evidence_gets_no_prior_and_moves_no_other():
    rates = published(TESTS)
    unusable = rates.head(3).with_columns(
        specificity=pl.Series([0.9, 1.0, 0.5]),
        specificity_lower=pl.Series([None, 1.0, 0.8]),
        specificity_upper=pl.Series([None, 1.0, 0.9]),
    )
    with pytest.warns(pp.PrevalenceWarning, match="usable limits: the specificity of 3 rows"):
        shrunk = pp.shrink(pl.concat([unusable, rates]))
    assert_frame_equal(shrunk[3:]["fp_prior",], pp.shrink(rates)["fp_prior",])
    scored = pp.score(shrunk.head(3), "fpr", confidence=0.95)
    assert scored["fpr"].to_list() == pytest.approx([0.1, 0, 0.5])
    assert scored["fp_prior", "fpr_lower"].null_count().row(0) == (3, 3)

    no_cases = TESTS.head(1).with_columns(tp=0, fn=0).cast(TESTS.schema)
    with pytest.warns(pp.PrevalenceWarning, match="the sensitivity of 1 row$"):
        shrunk = pp.shrink(pl.concat([no_cases, TESTS]))
    assert pp.score(shrunk, "sensitivity")["sensitivity"][0] is None


@pytest.mark.parametrize("by", [None, "test"])
def test_an_empty_table_gets_empty_priors(by):
    assert pp.shrink(TESTS.clear(), by=by).columns == [*TESTS.columns, *PRIORS]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (published(TESTS).select(RATES), "needs counts, or limits"),
        (TESTS.drop("tn"), "needs true negatives"),
        (with_priors(TESTS, 1, 1, 1, 1), "shrunk already.*'tp_prior'"),
        (TESTS.with_columns(fp=-1), "fp.*got -1"),
    ],
)
def test_what_cannot_be_shrunk(table, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.shrink(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (with_priors(TESTS, 1, 1, 1, 1).drop("tn_prior"), "'tn_prior': 'NAME'"),
        (with_priors(TESTS, 1, -1, 1, 1), "row index 0: fn_prior.*got -1"),
        (with_priors(published(TESTS).select(RATES), 1, 1, 1, 1), "no counts or limits"),
        (with_priors(TESTS.drop("tn"), 1, 1, 1, 1), "needs true negatives"),
    ],
)
def test_priors_that_cannot_be_used_are_an_error(table, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.score(table, "fnr")


def test_an_invalid_or_half_missing_prior_gives_null(backend):
    for misses in (-1, None):
        scored = pp.score(with_priors(TESTS, 9, misses, 1, 9), "fnr", confidence=0.95, strict=False)
        assert scored["fnr", "fnr_lower"].null_count().row(0) == (TESTS.height, TESTS.height)


@pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")
def test_the_worst_of_a_thousand_equal_segments_is_not_condemned():
    random = np.random.default_rng(0)
    truth = random.random(60_000) < 0.3
    is_right = random.random(truth.size) < 0.9
    rows = pl.DataFrame(
        {"segment": np.arange(truth.size) % 1000, "y": truth, "guess": truth == is_right}
    )
    segments = pp.evaluate(rows, truth="y", predicted="guess", by="segment")
    worst, worst_shrunk = (
        pp.score(table, "fnr", confidence=0.95)["fnr_lower"].max()
        for table in (segments, pp.shrink(segments))
    )
    assert worst_shrunk < 0.1 < worst - 0.1


def test_a_lucky_small_study_does_not_dominate(caplog):
    tests = pl.DataFrame({"tp": [5, 950], "fn": [0, 50], "fp": [0, 10], "tn": [5, 990]})
    assert pp.undominated(tests)["tp"].to_list() == [5]
    assert not caplog.messages
    assert pp.undominated(with_priors(tests, 18, 2, 1, 19))["tp"].to_list() == [950]
    assert caplog.messages == [SHRUNK_NOTE]


def test_score_and_the_summary_of_findings_say_that_they_use_priors(caplog):
    shrunk = with_priors(pl.DataFrame({"tp": 30, "fn": 0, "fp": 0, "tn": 70}), 8, 2, 3, 27)
    pp.score(shrunk.lazy())
    assert pp.summary_of_findings(shrunk, prevalence=0.1)[0, -1].startswith("95 (")
    assert caplog.messages == [SHRUNK_NOTE] * 2


@pytest.mark.parametrize(
    "chart", ["intervals", "people", "roc_space", "ratios", "predictive_values", "headroom"]
)
def test_a_chart_draws_the_shrunk_rates_and_says_so(chart):
    shrunk = with_priors(TESTS.head(1), 9, 1.5, 2, 60)
    summed = shrunk.with_columns(pl.col(cell) + pl.col(f"{cell}_prior") for cell in CELLS)
    options = {"prevalence": 0.01} if chart in ("intervals", "people") else {}
    found, expected = (
        getattr(pp.plot, chart)(table, **options).to_dict(validate=False)
        for table in (shrunk, summed.drop(PRIORS))
    )
    assert SHRUNK_NOTE in " ".join(found["title"]["subtitle"])
    assert "shrunk" not in " ".join(expected["title"]["subtitle"])
    for ours, theirs in zip(found["datasets"].values(), expected["datasets"].values(), strict=True):
        assert_frame_equal(pl.DataFrame(ours), pl.DataFrame(theirs))


def test_the_fda_tests_without_a_false_positive_are_not_perfect(reference):
    """Each test's controls are split in two. One half must predict the other."""
    tests = reference("data/fda_serology").filter("headline")
    half = (tests["fp"] + tests["tn"]) // 2
    seen = np.random.default_rng(0).hypergeometric(tests["fp"], tests["tn"], half, (40, len(half)))
    halves = pl.concat(
        tests.select("tp", "fn", split=split, fp=fp, tn=half - fp, later=pl.col("fp") - fp)
        for split, fp in enumerate(map(pl.Series, seen))
    )
    perfect = pp.score(pp.shrink(halves, by="split"), "fpr").filter(fp=0)
    later = perfect["later"].sum() / perfect["tn"].sum()
    assert later / 2 < perfect["fpr"].mean() < later * 2


def test_the_bfarm_claims_of_perfect_specificity_are_pulled_in(reference):
    with pytest.warns(pp.PrevalenceWarning, match="usable limits"):
        shrunk = pp.shrink(reference("data/bfarm_antigen"))
    scored = pp.score(shrunk, "ppv", **AT_ONE_PERCENT).drop_nulls("ppv_lower")
    assert scored.filter(specificity=1).height > 100
    assert scored["ppv"].max() < 0.95


@pytest.mark.parametrize("evidence", [pl.DataFrame.clone, shrinkage.as_published])
def test_coverage(evidence):
    """A small part of the benchmark, with two standard errors allowed for its fewer draws."""
    found = shrinkage.results(evidence, tests=[5, 200], studies=["100/300"], draws=120)
    shrunk = found.filter("shrunk")
    assert shrunk.filter(tests=200)["coverage"].min() >= 0.93
    assert shrunk.filter(tests=5)["coverage"].min() >= 0.91
    assert shrunk["winner_holds"].min() >= 0.93 - 0.045
    assert found.filter(~pl.col("shrunk"))["winner_holds"].min() < 0.8
    assert shrunk["width"].mean() < found.filter(~pl.col("shrunk"))["width"].mean()
