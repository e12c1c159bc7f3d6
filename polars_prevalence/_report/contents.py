"""What the page holds about each test. Nothing here depends on the prevalence."""

from __future__ import annotations

import base64
import sys
from typing import Any

import polars as pl

from polars_prevalence._catalogues.named_tests import NamedTests, Naming, rank_keys
from polars_prevalence._errors import require
from polars_prevalence._tables.frames import Table, collect
from polars_prevalence._tables.roles import RATES, Columns

MOST_TESTS = 10_000
MOST_FORESTS = 100
_RATIOS = ("lr_positive", "lr_negative")
_ENDS = ("", "_lower", "_upper")


def best(tests: NamedTests, confidence: float, method: str | None) -> NamedTests:
    """All the tests; or of too many, the best by each measure that the page can rank by."""
    if tests.size() <= MOST_TESTS:
        return tests.only(tests.frame)
    tops = (
        tests.score([name], 0.5, confidence, None if name in RATES else method)
        .top_k(MOST_TESTS // 3, by=rank_keys(name))
        .select(tests.frame.collect_schema().names())
        for name in ("ppv", "npv", "sensitivity")
    )
    return tests.only(pl.concat(map(collect, tops)).unique("row").sort("row").lazy())


def page_data(tests: NamedTests, confidence: float, method: str | None) -> dict[str, Any]:
    """By column. Each figure is a list of its estimate and limits."""
    rates = collect(tests.score([*RATES, "phi_e", "phi_n"], 0.5, confidence))
    ratios = collect(tests.score(_RATIOS, 0.5, confidence, method))

    def numbers(frame: pl.DataFrame, names: list[str]) -> list[tuple[Any, ...]]:
        # JSON has no infinity.
        finite = pl.col(names).round_sig_figs(12).clip(upper_bound=sys.float_info.max)
        return frame.select(finite).rows()

    about = {
        name: rates[key].cast(pl.String).str.strip_chars() for key, name in tests.about.items()
    }
    about = {name: texts for name, texts in about.items() if (texts != "").any()}
    return {
        "names": rates["test"].to_list(),
        "rows": rates["row"].to_list(),
        "about": [[name, texts.fill_null("").to_list()] for name, texts in about.items()],
        "doubts": tests.doubts().to_list(),
        "bends": numbers(rates, ["phi_e", "phi_n"]),
        **{name: numbers(rates, [name + end for end in _ENDS]) for name in RATES},
        **{name: numbers(ratios, [name + end for end in _ENDS]) for name in _RATIOS},
    }


def forests(
    studies: Table, by: list[str], label: Naming, columns: Columns, confidence: float
) -> list[dict[str, str]]:
    """Each test's forest plot, as an image, so that no text in it can act."""
    converter = require("vl_convert", "plot")
    from polars_prevalence.plot._studies import draw_forest, forest_rows, reviewed

    rows, pooled = reviewed(studies, by, label, columns, confidence)
    found = []
    for pool in pooled.head(MOST_FORESTS).iter_slices(1):
        own = rows.filter(review=pool["review"].item())
        lines = forest_rows(own, pool.with_columns(group=pl.lit(None, pl.String)))
        image = converter.vegalite_to_svg(draw_forest(lines).to_dict(validate=False))
        name = pool["group"].item()
        found.append({"name": name, "svg": base64.b64encode(image.encode()).decode()})
    return found
