"""The workloads. Importing a module registers its own."""

from benchmarks.workloads import (
    algorithms,
    files,
    predictions,
    scoring,
    shrinkage,
    storage,
    studies,
)
from benchmarks.workloads.contest import WORKLOADS

__all__ = [
    "WORKLOADS",
    "algorithms",
    "files",
    "predictions",
    "scoring",
    "shrinkage",
    "storage",
    "studies",
]
