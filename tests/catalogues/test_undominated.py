"""`undominated`: the rows that no other row beats on both rates."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_prevalence as pp
from tests.synthetic import ROWS


@pytest.mark.parametrize("prevalence", [0.001, 0.5])
def test_roc_dominance_and_pr_dominance_agree(prevalence):
    rows = ROWS.with_columns(worse=pl.col("s") - 0.7 * pl.col("y"), other=pl.col("s").reverse())
    stacked = rows.unpivot(["s", "worse", "other"], index="y").pipe(
        pp.sweep, "y", "value", by="variable"
    )
    scored = pp.score(stacked, ["recall", "fpr", "precision"], prevalence=prevalence)
    pairs = scored.join(scored, on="recall").filter(pl.col("recall") > 0)
    assert (pairs["variable"] != pairs["variable_right"]).any()
    assert (pairs["fpr"] < pairs["fpr_right"]).equals(pairs["precision"] > pairs["precision_right"])
    assert pp.undominated(stacked).filter(pl.col("tp") > 10, pl.col("tn") > 10)[
        "variable"
    ].unique().to_list() == ["s"]


_rate = st.sampled_from([0.0, 0.25, 0.5, 0.5001, 1.0, None])


@given(st.lists(st.tuples(st.sampled_from(["a", None]), _rate, _rate), max_size=25))
def test_undominated_by_brute_force(rows):
    frame = pl.DataFrame(
        rows, schema={"g": pl.String, "sens": pl.Float64, "spec": pl.Float64}, orient="row"
    )
    rated = [row for row in rows if None not in row[1:]]

    def beaten(g, a, b):
        return any(h == g and x >= a and y >= b and (x, y) != (a, b) for h, x, y in rated)

    assert pp.undominated(frame, by="g").rows() == [row for row in rated if not beaten(*row)]
    alone = pp.undominated(frame.filter(g="a")).rows()
    assert alone == [row for row in rated if row[0] == "a" and not beaten(*row)]


KITS = pl.DataFrame({"site": ["a", "A", "b"], "found": [90, 80, 70], "fpr": [0.1, 0.2, 0.3]})
ROLES = {"sensitivity": pl.col("found") / 100, "specificity": 1 - pl.col("fpr")}


def test_roles_and_groups_may_be_expressions():
    best = pp.undominated(KITS, by=pl.col("site").str.to_lowercase(), columns=ROLES)
    assert best.equals(KITS[[0, 2]])
    assert pp.undominated(KITS, columns=ROLES).equals(KITS.head(1))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"by": pl.col("nope") + 1}, "by: there is no column 'nope'"),
        ({"by": 5}, "by must be a column name"),
        ({"by": pl.col("site").cast(pl.Int64)}, "conversion"),
        ({"columns": {"sensitivity": pl.col("nope") / 2}}, "sensitivity: there is no column"),
        ({"percent": 1}, "`percent=` must be"),
    ],
)
def test_mistakes(keywords, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.undominated(KITS, **{"columns": ROLES, **keywords})
