"""`by=`, in every function that takes it."""

import polars as pl
import pytest

import polars_prevalence as pp
from tests.synthetic import ROWS

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("name", ["*", "^a.*$"])
def test_groups_with_names_like_patterns(name):
    def results(by):
        rows = ROWS.rename({"g": by}).with_columns(abc=1)
        curve = pp.sweep(rows, "y", "s", by=by)
        return (
            curve,
            pp.sweep(rows, "y", "s", by=by, thresholds=[0, 1]),
            pp.best_threshold(curve, "f1", prevalence=[0.1, 0.2], by=by),
            pp.undominated(curve, by=by),
            pp.one_vs_rest(rows, "y", "guess", by=by),
            pp.match_events(rows, rows.head(9), on="s", tolerance=0.1, by=by),
            pp.evaluate(rows, "y", score="s", by=by),
        )

    for odd, plain in zip(results(name), results("g"), strict=True):
        assert (odd.columns[0], odd.rows()) == (name, plain.rows())
    gaps = pl.DataFrame({name: [0.9, None], "spec": 0.95})
    assert pp.score(gaps, "youden", columns={"sensitivity": name})[:, -1].to_list() == [
        pytest.approx(0.85),
        None,
    ]


@pytest.mark.parametrize("other", ["CT scan.", "CTscan", "ct  scan"])
def test_keys_that_are_nearly_the_same_get_a_warning(other):
    rows = pl.DataFrame({"g": ["CT scan", other, "MRI"], "y": True})
    with pytest.warns(pp.PrevalenceWarning, match="are separate groups") as warned:
        pp.evaluate(rows, "y", predicted="y", by="g")
    assert not any("MRI" in str(warning.message) for warning in warned)


@pytest.mark.parametrize("role", ["by", "cluster"])
@pytest.mark.parametrize(
    "other",
    ["CT scan 1 ", "CT\tscan 1", "CT  scan 1", "CT scan 1\0", "CT scan1", "\ufeffCT scan 1"],
)
def test_one_key_in_two_spellings_is_refused(other, role):
    rows = pl.DataFrame({"g": ["CT scan 1", other, "MRI"], "y": True})
    with pytest.raises(pp.PrevalenceError, match="in 'g' differ only in spaces") as raised:
        pp.evaluate(rows, "y", predicted="y", **{role: "g"})
    assert all(repr(key) in str(raised.value) for key in ("CT scan 1", other))


@pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")
@pytest.mark.parametrize("keys", [("aB", "Ab"), ("M", "m"), ("1 23", "12 3"), ("250", "250.0")])
def test_keys_that_may_well_differ_stay_apart(keys):
    rows = pl.DataFrame({"g": keys, "y": True})
    assert pp.evaluate(rows, "y", predicted="y", by="g").height == 2
