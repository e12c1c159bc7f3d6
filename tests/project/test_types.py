"""A type checker accepts correct programs, and catches common mistakes."""

import re
import subprocess
import sys

CORRECT = [
    "import polars as pl",
    "import polars_prevalence as pp",
    "fine: pl.Expr = pp.rates().at(0.1).fbeta(2)",
    "lazy: pl.LazyFrame = pp.sweep(pp.score(pl.LazyFrame()), 'y', 's')",
    "eager: pl.DataFrame = pp.sweep(pp.score(pl.DataFrame()), 'y', 's', by='g')",
    "import numpy; pp.rates(pl.Series([0.9]), numpy.array([0.9]))",
    "name: str = 'ppv'; pp.counts().interval(name)",
    "pp.counts().interval('fbeta(2)')",
    "pp.ranking('y', 's').at(0.1).interval('brier')",
]
MISTAKEN = [
    "pp.rates().ppv()",
    "pp.counts(1, 2, 3, 4)",
    "pp.counts().at(0.1).chi_square()",
    "pp.counts().fbeta()",
    "pp.counts().interval('ppv', method='wald')",
    "pp.sweep(pl.DataFrame(), 'y')",
    "pp.ranking('y', 's').ppv()",
    "pp.ranking('y', 's').at(0.1).cut(0.5).cells()",
    "typo: pp.MetricName = 'pvv'",
]


def test_misuse_fails_type_checking(tmp_path):
    lines = [*CORRECT, *MISTAKEN]
    (tmp_path / "use.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--strict", str(tmp_path / "use.py")]
    report = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    refused = {lines[int(number) - 1] for number in re.findall(r"use\.py:(\d+): error", report)}
    assert refused == set(MISTAKEN)
