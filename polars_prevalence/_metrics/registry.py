"""The registry of metrics: every metric by name, and the type of those names."""

from __future__ import annotations

from typing import Literal, TypeAlias

# Importing the formulas declares them. `of_populations` imports the rest, from `of_rates`.
import polars_prevalence._metrics.of_populations  # noqa: F401
from polars_prevalence._metrics.declaration import DECLARED

METRICS = DECLARED
"""Every metric by name."""

MetricName: TypeAlias = Literal[
    "sensitivity",
    "specificity",
    "fpr",
    "fnr",
    "lr_positive",
    "lr_negative",
    "dor",
    "youden",
    "balanced_accuracy",
    "informative",
    "phi_e",
    "phi_n",
    "f1_ratio",
    "fbeta_ratio",
    "fowlkes_mallows_ratio",
    "mcc_ratio",
    "peak_mcc",
    "peak_mcc_prevalence",
    "prevalence_for_ppv",
    "prevalence_for_npv",
    "true_prevalence",
    "prevalence",
    "apparent_prevalence",
    "ppv",
    "npv",
    "fdr",
    "false_omission_rate",
    "accuracy",
    "f1",
    "fbeta",
    "fowlkes_mallows",
    "mcc",
    "jaccard",
    "markedness",
    "kappa",
    "truth_to_label_ratio",
    "headroom",
    "regime",
    "blind_spot",
    "net_benefit",
    "number_needed_to_screen",
    "specificity_for_ppv",
    "repeats_for_ppv",
    "expected_tp",
    "expected_fp",
    "expected_fn",
    "expected_tn",
    "expected_cost",
    "chi_square",
]
