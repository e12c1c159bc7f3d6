"""The warning about a prevalence that could be a fraction or a percentage."""

import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._tables.roles import warn_of_ambiguous_prevalence


@pytest.mark.parametrize("prevalence", [0.5, [0, 0.5], pl.DataFrame({"Prevalence": [0.5]})])
def test_a_function_that_reads_a_fraction_says_so(prevalence):
    with pytest.warns(pp.PrevalenceWarning, match="0.5 is read as 50%, not 0.5%"):
        warn_of_ambiguous_prevalence(prevalence, ["prevalence"], read_as_percent=False)


@pytest.mark.parametrize(
    ("prevalence", "percent"),
    [(0.5, True), (0.5, None), (5, "prevalence"), (0, "prevalence"), ("p", "prevalence")],
)
def test_there_is_no_warning_where_the_meanings_agree_or_one_is_refused(
    prevalence, percent, recwarn
):
    warn_of_ambiguous_prevalence(prevalence, percent, read_as_percent=False)
    assert not recwarn.list
