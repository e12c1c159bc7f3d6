"""Files of predictions and studies, with what people and instruments leave in them."""

import re
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import polars_prevalence as pp

LABELS = ("--truth", "y", "--predicted", "call")
CT = "y,ct\n1,<3\n1,3\n1,31.5\n1,No Ct\n0,3\n0,36\n0,40\n0,>40\n0,no ct\n1,≥ 40\n"
BY_CT = ("--truth", "y", "--score", "ct", "--lower-is-positive")


def cells(result):
    return result.frame["tp", "fp", "fn", "tn"].row(0)


def test_a_repeated_header_must_be_told_apart(run):
    content = "y,call,call\n1,0,1\n0,1,0\n"
    said = run(content, *LABELS, verb="evaluate", status=1).stderr
    assert "call the first 'call_1', or the second 'call_2'" in said
    assert cells(run(content, *LABELS[:3], "call_1", verb="evaluate")) == (0, 1, 1, 0)
    assert cells(run(content, *LABELS[:3], "call_2", verb="evaluate")) == (1, 0, 0, 1)
    assert cells(run("y,call,call\n1,1,1\n0,0,0\n", *LABELS, verb="evaluate")) == (1, 0, 0, 1)


@pytest.mark.parametrize(
    "flags", ["pool --by", "pool --covariate", "score --shrink-by", "score -p"]
)
def test_a_repeated_header_is_refused_for_any_option(run, flags):
    verb, flag = flags.split()
    content = "tp,fp,fn,tn,x,x\n8,1,2,9,0.1,0.2\n"
    assert "two columns are headed 'x'" in run(content, flag, "x", verb=verb, status=1).stderr


@pytest.mark.parametrize(
    ("legend", "yes", "no"),
    [("0 no; 1 yes", 1, 0), ("1=ill", 1, 0), ("(pos/neg)", "Pos", "Neg"), ("+ or -", "+", "-")],
)
def test_a_legend_is_no_row(run, legend, yes, no):
    rows = f"{yes},{yes}\n{no},{no}\n"
    flags = (*LABELS, "--positive", yes)
    for body in (f"{legend},{legend}\n{rows}", f"{rows}{legend},{legend}\n"):
        result = run(f"y,call\n{body}", *flags, verb="evaluate")
        assert cells(result) == (1, 0, 0, 1)
        assert "left out the legend" in result.stderr
    said = run(f"y,call\n{yes},{legend}\n{rows}", *flags, verb="evaluate", status=1).stderr
    assert "row 2 of the file" in said


def test_a_label_of_several_words_is_no_legend(run):
    content = "y,call\nnot ill,not ill\nill,ill\n"
    assert cells(run(content, *LABELS, "--positive", "ill", verb="evaluate")) == (1, 0, 0, 1)


def test_scores_beyond_a_limit_rank_just_past_it(run):
    said = run(CT, *BY_CT, verb="evaluate", status=1).stderr
    assert "--undetected 'No Ct'" in said
    assert "--no-strict" not in said
    flags = (*BY_CT, "--undetected", "No Ct", "--threshold")
    result = run(CT, *flags, 40, verb="evaluate")
    assert cells(result) == (3, 3, 2, 2)
    ranks = [1, 2, 3, 7, 2, 4, 5, 6, 7, 6]
    truth = [int(line[0]) for line in CT.splitlines()[1:]]
    assert result.frame["roc_auc"].item() == pytest.approx(1 - roc_auc_score(truth, ranks))
    assert "at most 40" in run(CT, *flags, 40.5, verb="evaluate", status=1).stderr
    assert "at least 3" in run(CT, *flags, 2, verb="evaluate", status=1).stderr
    monitor = ("--validation", "t.csv", *flags, 41)
    assert "at most 40" in run(CT, *monitor, verb="monitor", status=1).stderr


def test_an_undetected_word_is_least_positive_either_way(run):
    flags = ("--truth", "y", "--score", "load", "--undetected", "ND", "--threshold", -5)
    assert cells(run("y,load\n1,2.5\n1,ND\n0,nd\n", *flags, verb="evaluate")) == (1, 0, 1, 1)


def test_a_loss_needs_exact_scores(run):
    flags = ("--truth", "y", "--score", "p", "-m", "brier")
    assert "needs exact" in run("y,p\n1,0.9\n0,<0.1\n", *flags, verb="evaluate", status=1).stderr


@pytest.mark.parametrize("kind", ["spark", "list", "array"])
def test_the_remedy_for_a_vector_of_scores_works(command, kind):
    vectors = pl.Series([[0.1, 0.9], [0.8, 0.2]])
    scores = {
        "spark": pl.DataFrame({"type": 1, "values": vectors}).to_struct(),
        "list": vectors,
        "array": vectors.list.to_array(2),
    }
    rows = pl.DataFrame({"y": [1, 0], "p": scores[kind]})
    rows.write_parquet("t.parquet")
    line = ("evaluate", "t.parquet", "--truth", "y", "--score", "p")
    remedy = re.search(r"pl\.col.*", command(*line, status=1).stderr)[0]
    rows.with_columns(p=eval(remedy)).write_parquet("t.parquet")
    assert command(*line).frame["roc_auc"].item() == 1


def studies(levels, header="blinded"):
    rows = [f"{40 + 7 * n},{3 + n % 4},{9 - n},{90 + n},{level}" for n, level in enumerate(levels)]
    return "\n".join([f"tp,fp,fn,tn,{header}", *rows, ""])


@pytest.mark.parametrize("marker", ["NA", "N/A", "NULL", " . "])
@pytest.mark.parametrize("flag", ["--covariate", "--by"])
def test_a_missing_marker_among_levels_is_a_blank(run, marker, flag):
    def pooled(missing):
        levels = ["Yes", "No", missing, "Yes", "No", "", "Yes", "No"]
        return run(studies(levels), flag, "blinded", verb="pool")

    blank, marked = pooled(""), pooled(marker)
    assert marked.stdout == blank.stdout
    assert "taken as missing" in marked.stderr
    with pytest.warns(pp.PrevalenceWarning, match="left out 2 rows"):
        assert pp.pool(pp.scan("t.csv"), covariate="blinded")["studies"].sum() == 6


@pytest.mark.parametrize(("header", "other"), [("x", "EU"), ("region", "Europe")])
def test_na_that_may_be_a_place_is_asked_about(run, header, other):
    content = studies(["NA", other] * 3, header)
    assert "a real value, or a" in run(content, "--covariate", header, verb="pool", status=1).stderr
    grouped = run(content, "--by", header, verb="pool")
    assert grouped.frame[header].to_list() == [other, "NA"]
    assert "a real value, or a" in grouped.stderr
    run(content.replace("NA", "N.Am."), "--covariate", header, verb="pool")


def test_a_missing_marker_among_ids_and_groups_of_predictions(run):
    content = "y,call,id\n1,1,p1\n0,0,p2\n1,0,NA\n0,1,\n0,0,Na\n"
    grouped = run(content, *LABELS, "--by", "id", verb="evaluate").frame
    assert grouped["id"].to_list() == ["Na", "p1", "p2", None]
    assert grouped["fn", "fp"].row(-1) == (1, 1)
    content = content.replace("0,1,\n", "")
    for flag in ("--cluster", "--strata"):
        said = run(content, *LABELS, flag, "id", verb="evaluate", status=1).stderr
        assert "is missing in a row" in said
    with pytest.raises(pl.exceptions.InvalidOperationError, match="is missing in a row"):
        pl.read_csv(Path("t.csv")).select(pp.labels("y", "call", cluster="id").interval("ppv"))


BY_LOAD = ("--truth", "y", "--score", "load", "--threshold", -5)


@pytest.mark.parametrize("word", ["ND", "n.d.", "N/D", "nil", "none", "NR"])
def test_a_word_that_may_mean_undetected_is_not_dropped(run, word):
    said = run(f"y,load\n1,2.5\n1,{word}\n0,1\n", *BY_LOAD, verb="evaluate", status=1).stderr
    assert "--undetected" in said
    assert cells(run("y,load\n1,2.5\n1,N/A\n0,1\n", *BY_LOAD, verb="evaluate")) == (1, 1, 0, 0)


@pytest.mark.parametrize("kind", ["csv", "mixed", "xlsx", "Float32", "Int64", "Decimal"])
@pytest.mark.parametrize(("code", "value"), [("0", 0), ("-1.00", -1), ("", None), (" ", None)])
def test_a_number_or_a_blank_may_mean_undetected(command, kind, code, value):
    rows = pl.DataFrame({"y": [1, 1, 0, 0], "load": [3, value, value, 2]})
    name = {"csv": "t.csv", "mixed": "t.csv", "xlsx": "t.xlsx"}.get(kind, "t.parquet")
    if name == "t.csv":
        text = rows.cast({"load": float}).write_csv(float_precision=2)
        Path(name).write_text(text.replace("3.00", ">3") if kind == "mixed" else text)
    elif name == "t.xlsx":
        rows.write_excel(name)
    else:
        dtype = pl.Decimal(9, 2) if kind == "Decimal" else getattr(pl, kind)
        rows.cast({"load": dtype}).write_parquet(name)
    assert cells(command("evaluate", name, *BY_LOAD, "--undetected", code)) == (1, 1, 1, 1)


def test_no_threshold_lies_just_beyond_a_bound(run):
    flags = ("--truth", "y", "--score", "s")
    content = "y,s\n1,>40\n1,>40\n0,30\n0,20\n"
    chosen = run(content, *flags, verb="evaluate")
    assert (chosen.frame["threshold"].item(), cells(chosen)) == (40, (2, 0, 0, 2))
    lower = run("y,s\n1,<3\n0,30\n", *flags, "--lower-is-positive", verb="evaluate")
    assert (lower.frame["threshold"].item(), cells(lower)) == (3, (1, 0, 0, 1))
    refused = [
        (content, "--threshold", "40.00000000000001"),
        (content + "0,40\n",),
        ("y,s\n1,22\n1,>40\n0,ND\n", "--lower-is-positive", "--undetected", "ND"),
    ]
    for rows, *more in refused:
        assert "at most 40" in run(rows, *flags, *more, verb="evaluate", status=1).stderr
