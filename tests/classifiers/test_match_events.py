"""`match_events`, against a search by brute force."""

from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_prevalence as pp

_events = st.lists(
    st.tuples(st.sampled_from(["a", "b", None]), st.none() | st.integers(0, 40)), max_size=12
)


@given(
    _events,
    _events,
    st.integers(0, 6),
    st.sampled_from([pl.UInt8, pl.Int64, pl.Float64, pl.Datetime("ms")]),
)
def test_match_events_by_brute_force(truth, predicted, reach, dtype):
    frames = [
        pl.DataFrame(rows, schema={"g": pl.String, "at": pl.Int64}, orient="row").cast(
            {"at": dtype}
        )
        for rows in (truth, predicted)
    ]
    truth, predicted = ([row for row in rows if row[1] is not None] for rows in (truth, predicted))

    def near(rows, others, group):
        return [
            any(h == group and abs(x - y) <= reach for h, y in others)
            for g, x in rows
            if g == group
        ]

    expected = []
    for group in (g for g in ("a", "b", None) if any(row[0] == g for row in truth + predicted)):
        calls = near(predicted, truth, group)
        expected.append(
            (
                group,
                calls.count(True),
                calls.count(False),
                near(truth, predicted, group).count(False),
            )
        )
    tolerance = timedelta(milliseconds=reach) if dtype == pl.Datetime else reach
    assert pp.match_events(*frames, on="at", tolerance=tolerance, by="g").rows() == expected


def test_match_events_across_time_units_and_zones():
    noon = datetime(2024, 5, 1, 12, tzinfo=UTC)
    truth = pl.DataFrame({"t": [noon]})
    alarms = pl.DataFrame(
        {"t": [noon + timedelta(seconds=60), noon - timedelta(seconds=60, microseconds=1)]}
    )
    alarms = alarms.select(pl.col("t").dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ns"))
    found = pp.match_events(truth, alarms.lazy(), on="t", tolerance=timedelta(minutes=1)).collect()
    assert pp.score(found).select("ppv", "sensitivity").row(0) == (0.5, 1)
    days = pl.DataFrame({"t": [date(2024, 5, 1), date(2024, 5, 3)]})
    assert pp.match_events(days, days.head(1), on="t", tolerance=timedelta(days=1)).row(0) == (
        1,
        0,
        1,
    )
    for other, tolerance, message in (
        (alarms, 60, "timedelta"),
        (days, timedelta(1), "time zone"),
        (alarms, timedelta(-1), "negative"),
    ):
        with pytest.raises(pp.PrevalenceError, match=message):
            pp.match_events(truth, other, on="t", tolerance=tolerance)
