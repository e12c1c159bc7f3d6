"""Cells as people type them."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_prevalence as pp


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("0.95", 0.95),
        (" ,95 ", 0.95),
        ("9.5E-1", 0.95),
        ("95%", 0.95),
        ("87,0 %", 0.87),
        ("91.4\u00a0%", 0.914),
        ("96·7%", 0.967),
        ("９５％", 0.95),
        ("27/30", 0.9),
        ("1,800 / 2,000", 0.9),
        ("90.0% (27/30)", 0.9),
        ("97% (29/30)", 29 / 30),
        ("27/30 (90%)", 0.9),
        ("0/0", None),
        *((missing, None) for missing in ("", "n/a", "NA", "NaN", "–", "#N/A", "Not reported")),
    ],
)
def test_rates(read, cell, expected):
    assert read({"sens": [cell], "spec": [0.9]})["sens"].to_list() == [expected]


@pytest.mark.parametrize(
    "cell",
    [
        "96.7% (95% CI 91.8–99.1)",
        "96.7% [91.8-99.1]",
        "96.7%(91.8%—99.1%)",
        "96,7 % (95%-KI: 91,8 − 99,1)",
        "96.7% (95% CI, 91.8 to 99.1)",
        "96.7%, 95% CI 91.8-99.1",
        "96.7% (CI 95%: 91.8; 99.1)",
        "0.967 (0.918, 0.991)",
        "0.967 (91.8%-99.1%)",
    ],
)
def test_rates_with_limits(read, cell):
    found = read({"sens": [cell], "spec": [0.9]})
    assert found.select("sens", "sensitivity_lower", "sensitivity_upper").row(0) == (
        0.967,
        0.918,
        0.991,
    )


def test_fractions_on_both_sides_are_counts(read):
    found = read({"sens": ["90.0% (27/30; 95% CI 74.4-96.5)", "0.5"], "spec": ["79/80", "0.6"]})
    assert found.select("tp", "fn", "tn", "fp").rows() == [(27, 3, 79, 1), (None,) * 4]
    assert pp.score(found, "youden")["youden"].to_list() == pytest.approx([0.9 - 1 / 80, 0.1])


@pytest.mark.parametrize(
    "cell",
    [
        "high",
        ">99%",
        "90-95%",
        "95%%",
        "0.9.1",
        "80% (27/30)",
        "1/2/2024",
        "90 (27/30)",
        "9 5%",
        "0x1",
    ],
)
def test_a_cell_that_cannot_be_read_is_reported_with_its_row(read, caplog, cell):
    columns = {"sens": ["0.9", cell], "spec": [0.9, 0.9]}
    with pytest.raises(
        pp.InvalidValueError, match=r"t.csv: data row 2 \(row 3 of the file\): .*'sens'"
    ):
        read(columns)
    lenient = read(columns, strict=False)
    assert "data row 2" in caplog.text
    assert lenient["sens"].to_list() == columns["sens"]
    assert pp.score(lenient, "fpr", strict=False)["fpr"].is_null().to_list() == [False, True]


@pytest.mark.parametrize(
    ("cell", "options", "expected"),
    [
        ("8,000", {}, 8000),
        ("8 000", {}, 8000),
        ("8\u202f000", {}, 8000),
        ("8'000", {}, 8000),
        ("1,234,567", {}, 1234567),
        ("1.234.567", {}, 1234567),
        ("1,23,456", {}, 123456),
        ("1,234.5", {}, 1234.5),
        ("1.234,5", {}, 1234.5),
        ("12,5", {}, 12.5),
        ("0,125", {}, 0.125),
        ("8.125", {}, 8.125),
        ("8.125", {"decimal": ","}, 8125),
        ("8,125", {"decimal": ","}, 8.125),
        ("1e3", {}, 1000),
    ],
)
def test_counts(read, cell, options, expected):
    assert read({"tp": [cell], "fp": [1], "fn": [1], "tn": [1]}, **options)["tp"].to_list() == [
        expected
    ]


@settings(max_examples=150)
@given(
    st.sampled_from(["sens", "sens %", "tp", "sens ci"]),
    st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=12)
    | st.text("0123456789.,%/()[]-– eciton;", max_size=16),
)
def test_arbitrary_text_is_a_number_or_missing_or_a_clear_error(tmp_path_factory, header, cell):
    path = tmp_path_factory.mktemp("fuzz") / "t.parquet"
    others = {"tp": {"fp": 1, "fn": 1}, "sens ci": {"sens": 0.9, "spec": 0.9}}.get(
        header, {"spec": 0.9}
    )
    pl.DataFrame({header: [cell], **others}).write_parquet(path)
    try:
        found, message = pp.scan(path).collect(), ""
    except pp.PrevalenceError as error:
        found, message = None, str(error)
    if found is None:
        assert repr(header) in message
    elif (
        header != "sens ci" and found[header][0] is None
    ):  # never a quiet null in place of a number
        assert not any(digit in cell for digit in "123456789")
    elif header != "sens ci":
        assert any(digit in cell for digit in "0123456789") or "inf" in cell.lower()


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["7", ""], pl.Int64),
        (["", ""], pl.Int64),
        (["7", "2.5"], pl.Float64),
        (["7", "inf"], pl.Float64),
        (["7", "1e16"], pl.Float64),
    ],
)
def test_counts_are_integers_where_that_is_exact(read, cells, dtype):
    assert read({"tp": cells, "fp": [1, 1], "fn": [1, 1]})["tp"].dtype == dtype


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("sens,spec\n0.9,0.8\nsens,spec\n0.7,0.6\n", "repeats the header"),
        ("Metric,A,B\nSensitivity,0.9,0.8\nSpecificity,0.7,0.6\n", "may be transposed"),
        ("Cell,A\nTP,9\nFP,1\nFN,2\nTN,8\n", "may be transposed"),
        ("sens,spec\n9-Oct,79/80\n", "into a date"),
        ("sens,spec\n2024-09-10,79/80\n", "into a date"),
    ],
)
def test_an_unreadable_cell_is_given_its_likely_cause(scan, table, cause):
    with pytest.raises(pp.InvalidValueError, match=cause) as raised:
        scan(table)
    assert "look like percentages" not in str(raised.value)


@pytest.mark.parametrize("more_rows", [0, 1200])
def test_counts_with_both_decimal_marks_leave_8000_in_doubt_at_any_length(scan, more_rows):
    table = "tp;fp;fn;tn\n2,5;1.5;1;1\n8,000;1;1;1\n" + "1;2;3;4\n" * more_rows
    with pytest.raises(pp.InvalidValueError, match="could be thousands or a fraction"):
        scan(table)
