"""The compiled loop: its code, and its cache."""

import gc

import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.requests import ScoreRequest
from polars_prevalence._graph import kernel, vector_code


def test_no_column_name_or_number_is_written_into_the_code():
    def text(name, prevalence):
        frame = pl.LazyFrame({name: [0.9], "spec": [0.8]})
        asked = ScoreRequest(columns={"sensitivity": name}, prevalence=prevalence)
        return vector_code.write_program(list(plan_scores(frame, asked).terms.values())).text

    assert text('x") ret void; %', 0.013) == text("plain", 0.27)


def test_kernels_are_cached_within_a_bound_and_outlive_the_cache():
    frame = pl.LazyFrame({"sens": [0.9], "spec": [0.95]})
    with pp.Config(backend="fused"):
        first = pp.score(frame, "ppv", prevalence=0.01)
        first.collect()
        before = kernel._compiled.cache_info()
        pp.score(frame, "ppv", prevalence=0.02).collect()
    assert kernel._compiled.cache_info().misses == before.misses
    assert before.maxsize <= 256
    kernel._compiled.cache_clear()
    gc.collect()
    assert first.collect()["ppv"].item() == pytest.approx(2 / 13)
