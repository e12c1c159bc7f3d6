"""The data that the page's scripts get about each test. None of it depends on the prevalence."""

from __future__ import annotations

import sys
from typing import Any

import polars as pl

from polars_prevalence._catalogues.named_tests import NamedTests, rank_keys
from polars_prevalence._errors import OptionError
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.proportions import USUAL_LEVEL
from polars_prevalence._expressions.counts import counts
from polars_prevalence._graph.backends import with_terms
from polars_prevalence._graph.terms import Term, constant
from polars_prevalence._limits.methods import METHODS, methods_for
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.roles import RATES, Role

MOST_TESTS = 10_000
# Scoring needs a prevalence, but it changes neither the figures taken here nor the tests' order.
_ANY_PREVALENCE = 0.5
_RATIOS = ("lr_positive", "lr_negative")
_BENDS = ("phi_e", "phi_n")  # the prevalences at which the curves of PPV and NPV bend most
# The page ranks by PPV, by NPV or by missed cases, whose order is that of the sensitivity.
_RANKED_BY = ("ppv", "npv", "sensitivity")
# What each value of `pool`'s column `fit` means, in words for the page's readers.
CAUTION_OF_FIT = {
    "ok": "",
    "boundary": "the studies are too few or too alike to show how they differ",
    "large_tau": "the studies hardly agree",
    "separated": "a rate is 100% or 0% in every study, so its limits may be too narrow",
    "one_study": "there is only one study",
    "failed": "the studies could not be pooled",
}


def _methods_for(metric: str) -> list[str]:
    """Return the interval methods that suit a metric of counts at a given prevalence."""
    return methods_for(METRICS[metric], counts().at(_ANY_PREVALENCE)._state)


def page_methods() -> list[str]:
    """Return the interval methods that suit PPV at a prevalence that the reader sets."""
    return _methods_for("ppv")


def check_method(method: str | None) -> None:
    """Raise unless the page can use this interval method."""
    suitable = page_methods()
    if method is not None and not (isinstance(method, str) and method in suitable):
        raise OptionError(
            f"`method=` must be one of {', '.join(suitable)} for a report, got {method!r}"
        )


def _if_it_suits(method: str | None, metric: str) -> str | None:
    """Return the method if it suits the metric, and otherwise None, which takes the default."""
    return method if method in _methods_for(metric) else None


def rate_method_title(method: str | None) -> str:
    """Return what the page calls the method that gives the limits of the two rates."""
    name = _if_it_suits(method, "sensitivity") or _methods_for("sensitivity")[0]
    return METHODS[name].title or name


def best_tests(tests: NamedTests, confidence: float, method: str | None) -> NamedTests:
    """Collect and label the tests. If there are too many, keep the best by each measure."""
    if tests.size() <= MOST_TESTS:
        return tests.only(tests.frame)
    own_columns = tests.frame.collect_schema().names()
    best = []
    for metric in _RANKED_BY:
        scored = tests.score([metric], _ANY_PREVALENCE, confidence, _if_it_suits(method, metric))
        top = scored.top_k(MOST_TESTS // len(_RANKED_BY), by=rank_keys(metric))
        best.append(collect(top.select(own_columns)))
    return tests.only(pl.concat(best).unique("row").sort("row").lazy())


def page_data(tests: NamedTests, confidence: float, method: str | None) -> dict[str, Any]:
    """Return the data about the tests. The top of `scripts/numbers.js` describes each entry."""
    rate_method = _if_it_suits(method, "sensitivity")
    rates = collect(tests.score(RATES, _ANY_PREVALENCE, confidence, rate_method))
    ratios = collect(tests.score(_RATIOS, _ANY_PREVALENCE, confidence, method))
    bends = collect(tests.score(_BENDS, _ANY_PREVALENCE))
    sizes = _studies_and_participants(tests, rates)
    about = _descriptions(tests, rates, sizes)
    scored = dict.fromkeys(RATES, rates) | dict.fromkeys(_RATIOS, ratios)
    return {
        "names": rates["test"].to_list(),
        "rows": rates["row"].to_list(),
        "about": [[texts.name, texts.to_list()] for texts in about],
        "doubts": tests.doubts().to_list(),
        "sizes": None if sizes is None else sizes.rows(),
        "isShrunk": tests.is_shrunk,
        "bends": _as_json_rows(bends.select(_BENDS)),
        **{metric: _estimates_and_limits(table, metric) for metric, table in scored.items()},
        "correlations": _correlations(tests, in_new_setting=False),
        "newSetting": _in_a_new_setting(tests, scored, sizes),
    }


def _in_a_new_setting(
    tests: NamedTests, scored: dict[str, pl.DataFrame], sizes: pl.DataFrame | None
) -> dict[str, Any] | None:
    """Return pooled tests' figures with their prediction limits, or None if there are no such."""
    if "lr_positive_prediction_lower" not in scored["lr_positive"]:
        return None
    figures = {
        metric: _as_json_rows(table.select(metric, f"^{metric}_prediction_(lower|upper)$"))
        for metric, table in scored.items()
    }
    decides = scored["sensitivity"]["sensitivity_prediction_lower"].is_not_null()
    if sizes is not None:
        decides |= (sizes["studies"] > 1).fill_null(False)
    correlations = _correlations(tests, in_new_setting=True)
    return {**figures, "correlations": correlations, "decides": decides.to_list()}


def _correlations(tests: NamedTests, *, in_new_setting: bool) -> list[tuple[Any, ...]] | None:
    """Return what a series needs to inherit the correlation of each test's two rates, if any."""
    catalogue = tests.catalogue
    if all(kind.test.correlation is None for kind in catalogue.kinds):
        return None

    def terms_of(test: Test) -> tuple[Term, ...]:
        test = test.in_new_setting if in_new_setting else test
        limits = [end.rate for rate in test.rate_evidence for end in rate.ends(USUAL_LEVEL)]
        return (constant(0) if test.correlation is None else test.correlation, *limits)

    terms = {f"term {place}": term for place, term in enumerate(catalogue.for_each_row(terms_of))}
    computed = with_terms(tests.frame, terms, "_correlation", "native")
    return _as_json_rows(collect(computed.select(pl.col(list(terms)).fill_nan(None))))


def _estimates_and_limits(scored: pl.DataFrame, metric: str) -> list[tuple[Any, ...]]:
    """Return each test's estimate of a metric, with its lower and upper limits."""
    return _as_json_rows(scored.select(metric, f"{metric}_lower", f"{metric}_upper"))


def _as_json_rows(numbers: pl.DataFrame) -> list[tuple[Any, ...]]:
    """Return rows of floats. JSON has no infinity, so the largest float stands for it."""
    return numbers.select(pl.all().round_sig_figs(15).clip(upper_bound=sys.float_info.max)).rows()


def _descriptions(
    tests: NamedTests, rows: pl.DataFrame, sizes: pl.DataFrame | None
) -> pl.DataFrame:
    """Return the descriptive columns that are not empty, as text under their own headers."""
    is_pooled = sizes is not None
    descriptions = []
    if sizes is not None:
        descriptions += sizes.cast(pl.String).fill_null("").get_columns()
    for name, header in tests.about.items():
        texts = rows[name].cast(pl.String).str.strip_chars().fill_null("").alias(header)
        if is_pooled and header in ("quantile", "degrees_of_freedom"):
            continue  # the page's methods explain the limits
        if is_pooled and header == "fit":
            texts = texts.replace(CAUTION_OF_FIT).alias("caution about pooling")
        if (texts != "").any():
            descriptions.append(texts)
    return pl.DataFrame({texts.name: texts for texts in descriptions})


def _studies_and_participants(tests: NamedTests, rows: pl.DataFrame) -> pl.DataFrame | None:
    """Return how much evidence is behind each pooled test, or None if the tests are not pooled."""
    studies = tests.columns[Role.STUDIES]
    if studies is None:
        return None
    cases = pl.col(f"{tests.columns[Role.CASES]}")
    controls = pl.col(f"{tests.columns[Role.CONTROLS]}")
    return rows.select(studies=pl.col(studies), participants=cases + controls).cast(pl.Int64)
