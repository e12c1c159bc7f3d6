"""Totals and other rows that stand among a table's data."""

from tests.read.samples import CLEAN


def test_a_test_called_total_is_scored_with_a_word(scan, caplog):
    assert scan(CLEAN + "Total,30,1,0,79\n").height == 4
    assert "row 5 looks like a total" in caplog.text
    assert scan("id,sens,spec\na,0.9,0.9\nb,0.8,0.9\nTotal,1.7,1.8\nSource: us,,\n").height == 3
