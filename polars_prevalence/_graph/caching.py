"""A small cache for what a back end builds from terms."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from polars_prevalence._graph.terms import Op, Term, walk

_MOST_ENTRIES = 32

_Setting = TypeVar("_Setting", bound=Hashable)
_Built = TypeVar("_Built")


def cached_by_terms(
    build: Callable[[Mapping[str, Term], _Setting], _Built],
) -> Callable[[Mapping[str, Term], _Setting], _Built]:
    """Remember the results of `build(outputs, setting)`, where the outputs are named terms.

    On a small frame, building the expressions takes longer than running them. Outputs that depend
    on an opaque term are never kept, because such a term can hold a caller's Series.
    """
    cache: dict[tuple[Any, ...], _Built] = {}

    @functools.wraps(build)
    def cached(outputs: Mapping[str, Term], setting: _Setting) -> _Built:
        key = (setting, *outputs.items())
        built = cache.get(key)
        if built is not None:
            return built
        built = build(outputs, setting)
        if all(term.op is not Op.OPAQUE for term in walk(outputs.values())):
            if len(cache) >= _MOST_ENTRIES:
                cache.clear()
            cache[key] = built
        return built

    return cached
