"""A type checker accepts correct programs, and catches common mistakes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs import build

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
    "ppv: pl.Expr = pp.col('sens').prevalence.ppv('spec', 0.01).round(2)",
    "pp.col.sens.prevalence.expected_cost('spec', pl.col('p'), fp=1, fn=20, strict=False)",
    "pp.col('sens').prevalence.metrics(['ppv'], specificity='spec', prevalence=0.01)",
    "pp.col('table').prevalence.confusion().sum().interval('ppv')",
    "pl.DataFrame().select(pp.col('a', 'b') + 1, pp.from_columns(pl.DataFrame()).sum().ppv())",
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
    "pp.col('sens').prevalence.pvv('spec', 0.01)",
    "pp.col('sens').prevalence.ppv('spec')",
    "pp.col('sens').prevalence.phi_e('spec', 0.01)",
    "pp.col('sens').prevalence.headroom('spec', 0.01, 'mcc')",
    "pp.sccore(pl.DataFrame())",
    "typo: pp.MetricName = 'pvv'",
]


def mypy_errors(path):
    command = [sys.executable, "-m", "mypy", "--strict", str(path)]
    report = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return [int(number) - 1 for number in re.findall(r"use\.py:(\d+): error", report)]


def pyright_errors(path):
    settings = {"extraPaths": [str(Path(__file__).parents[2])]}
    (path.parent / "pyrightconfig.json").write_text(json.dumps(settings))
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    report = subprocess.run(command, capture_output=True, cwd=path.parent, check=False).stdout
    found = json.loads(report)["generalDiagnostics"]
    return [each["range"]["start"]["line"] for each in found if each["severity"] == "error"]


@pytest.mark.parametrize("errors", [mypy_errors, pyright_errors])
def test_misuse_fails_type_checking(tmp_path, errors):
    lines = [*CORRECT, *MISTAKEN]
    (tmp_path / "use.py").write_text("\n".join(lines))
    assert {lines[index] for index in errors(tmp_path / "use.py")} == set(MISTAKEN)


def test_the_namespaces_stub_is_current():
    assert build.STUB.read_text("utf-8") == build.namespace_stub(), "run `python -m docs.build`"
