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


@pytest.mark.parametrize("other", ["CT scan.", "CT\tscan", "CT\nscan", "CT scan\0", "ct  scan"])
def test_keys_that_are_nearly_the_same_get_a_warning(other):
    rows = pl.DataFrame({"g": ["CT scan", other, "MRI"], "y": True})
    with pytest.warns(pp.PrevalenceWarning, match="are separate groups") as warned:
        pp.evaluate(rows, "y", predicted="y", by="g")
    assert not any("MRI" in str(warning.message) for warning in warned)
