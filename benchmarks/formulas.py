"""The eight metrics as the users of other libraries would write them, with no checks.

As in the paper, `a` is the sensitivity, `b` is the specificity and `p` is the prevalence.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

PANEL = ["ppv", "npv", "phi_e", "phi_n", "f1_ratio", "fowlkes_mallows_ratio", "mcc_ratio", "mcc"]


def as_printed(a: Any, b: Any, p: Any) -> tuple[Any, ...]:
    """The paper's equations 1, 19, 2, 21, 7, 14, 23 and 18, in NumPy."""

    def predictive(x: Any) -> tuple[Any, Any]:
        ppv = a * x / (a * x + (1 - b) * (1 - x))
        npv = b * (1 - x) / (b * (1 - x) + (1 - a) * x)
        return ppv, npv

    def mcc(ppv: Any, npv: Any) -> Any:
        return np.sqrt(ppv * a * b * npv) - np.sqrt((1 - ppv) * (1 - a) * (1 - b) * (1 - npv))

    phi_e = np.sqrt(1 - b) / (np.sqrt(a) + np.sqrt(1 - b))
    phi_n = np.sqrt(b) / (np.sqrt(1 - a) + np.sqrt(b))
    ppv, npv = predictive(p)
    f1_ratio = 1 + np.sqrt(a * (1 - b)) / (1 + a)
    fowlkes_mallows_ratio = np.sqrt(1 + np.sqrt((1 - b) / a))
    mcc_ratio = mcc(*predictive(phi_n)) / mcc(*predictive(phi_e))
    return ppv, npv, phi_e, phi_n, f1_ratio, fowlkes_mallows_ratio, mcc_ratio, mcc(ppv, npv)


def closed(a: Any, b: Any, p: Any, sqrt: Callable[[Any], Any] = np.sqrt) -> tuple[Any, ...]:
    """The closed forms, for anything with arithmetic: arrays, expressions, SQL or floats."""
    # Each part that two metrics share is computed once, as a careful user would.
    fnr = 1 - a
    fpr = 1 - b
    healthy = 1 - p
    ab = a * b
    root_a = sqrt(a)
    root_b = sqrt(b)
    root_fpr = sqrt(fpr)
    root_fnr = sqrt(fnr)
    root_product = root_a * root_fpr
    positive_roots = root_a + root_fpr
    negative_roots = root_b + root_fnr
    tp = a * p
    positives = tp + fpr * healthy
    negatives = 1 - positives
    return (
        tp / positives,
        b * healthy / negatives,
        root_fpr / positive_roots,
        root_b / negative_roots,
        1 + root_product / (1 + a),
        sqrt(positive_roots / root_a),
        positive_roots
        / negative_roots
        * sqrt((fnr + ab) * (1 + root_b * root_fnr) / ((fpr + ab) * (1 + root_product))),
        (a - fpr) * sqrt(p * healthy / (positives * negatives)),
    )


def rates_of(tp: Any, fp: Any, fn: Any, tn: Any) -> tuple[Any, Any, Any]:
    """Return the sensitivity, the specificity and the prevalence of four counts."""
    cases = tp + fn
    controls = fp + tn
    return tp / cases, tn / controls, cases / (cases + controls)


def sql(a: str = "sensitivity", b: str = "specificity", p: str = "prevalence") -> str:
    """The closed forms as a select list."""
    from duckdb import FunctionExpression, SQLExpression

    x, y, z = map(SQLExpression, (a, b, p))
    forms = closed(x, y, z, lambda value: FunctionExpression("sqrt", value))
    return ", ".join(f"{form} AS {name}" for name, form in zip(PANEL, forms, strict=True))


def fused(from_counts: bool) -> Callable[..., Any]:
    """One compiled loop on all cores: the limit for anything that allocates its result."""
    import math

    import numba

    def loop(columns: Any, out: Any) -> Any:
        for row in numba.prange(out.shape[1]):
            if from_counts:
                a, b, p = divide(
                    columns[0][row], columns[1][row], columns[2][row], columns[-1][row]
                )
            else:
                a, b, p = columns[0][row], columns[1][row], columns[2][row]
            values = panel(a, b, p, root)
            for metric in range(8):
                out[metric, row] = values[metric]
        return out

    inline = numba.njit(inline="always", error_model="numpy")
    panel = inline(closed)
    divide = inline(rates_of)
    root = inline(lambda x: math.sqrt(x))
    compiled = numba.njit(parallel=True, error_model="numpy")(loop)
    return lambda *columns: compiled(columns, np.empty((8, len(columns[0]))))
