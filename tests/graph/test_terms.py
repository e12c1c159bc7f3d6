"""The graph of terms, and the tables that lower its operations."""

import sys
from concurrent.futures import ThreadPoolExecutor

import polars_prevalence as pp
from polars_prevalence._graph import polars_ops, vector_code
from polars_prevalence._graph.terms import SOURCES, Op


def test_every_operation_has_a_lowering():
    assert set(polars_ops.LOWERINGS) == set(Op)
    assert set(vector_code.LOWERINGS) == set(Op) - SOURCES


def test_equal_terms_built_on_several_threads_are_one_object():
    def build(number):
        test = pp.counts(tp=f"tp{number // 4}", fn=f"fn{number // 4}")
        return test, test._state.youden

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            built = list(pool.map(build, range(8000)))
    finally:
        sys.setswitchinterval(interval)
    assert len({term for _, term in built}) == 2000
