"""The recipe for a new metric, in docs/contributing.md, works when it is followed exactly."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
PAGE = (ROOT / "docs" / "contributing.md").read_text("utf-8")
NEW_METRIC = "g_mean"

# Tests that take each metric as a parameter, and tests that loop over `NUMERIC`.
SHARED_FILES = [
    "tests/metrics/test_rules.py",
    "tests/metrics/test_paper.py",
    "tests/limits/test_intervals.py",
    "tests/limits/test_honest_limits.py",
]
WIDTH_TEST = "test_a_finite_study_gives_width"
LOOPING_TESTS = ["test_no_metric_is_left_out", "test_values_stay_in_their_doc", WIDTH_TEST]


def steps():
    """Each numbered step of the recipe: its prose, and its code as it would stand in a block."""
    section = PAGE.split("## Adding a metric")[1].split("\n## ")[0]
    found = re.findall(r"^\d\. (.*?)```python\n(.*?) *```", section, re.DOTALL | re.MULTILINE)
    assert len(found) == len(re.findall(r"^\d\. ", section, re.MULTILINE)) == 3
    return [(prose, textwrap.indent(textwrap.dedent(code), "    ")) for prose, code in found]


def follow(prose, code, root):
    """Put the code at the end of the step's file, or in the list or table that the step names."""
    path = root / re.search(r"`([\w/]+\.py)`", prose)[1]
    source = path.read_text("utf-8")
    if "at the end of" in prose:
        source += "\n" + code
    else:
        name = re.search(r"to `(\w+)`", prose)[1]
        opening = re.search(rf"^{name}\b.*[\[{{]\n", source, re.MULTILINE)
        source = source[: opening.end()] + code + source[opening.end() :]
    path.write_text(source, "utf-8")


@pytest.fixture
def copy(tmp_path):
    """A copy of the repository after the recipe, whose looping tests see only the new metric."""
    for folder in ("polars_prevalence", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for name in ("pyproject.toml", "conftest.py"):
        shutil.copy(ROOT / name, tmp_path)
    for prose, code in steps():
        follow(prose, code, tmp_path)
    with (tmp_path / "tests" / "oracles.py").open("a", encoding="utf-8") as oracles:
        oracles.write(f"NUMERIC = [name for name in NUMERIC if name == {NEW_METRIC!r}]\n")
    return tmp_path


def run_tests(root, files, selection):
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-v", "-k", selection, *files],
        cwd=root,
        env={**os.environ, "PYTHONPATH": str(root)},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def test_the_new_metric_passes_the_shared_tests(copy):
    # Compiling a loop for each kind of evidence is slow, so the looping tests run natively.
    selection = f"{NEW_METRIC} or (native and ({' or '.join(LOOPING_TESTS)}))"
    result = run_tests(copy, SHARED_FILES, selection)
    assert result.returncode == 0, result.stdout
    passed = [line for line in result.stdout.splitlines() if "PASSED" in line]
    for expected in (*SHARED_FILES, *LOOPING_TESTS, f"fused-{NEW_METRIC}"):
        assert any(expected in line for line in passed), expected


def test_a_shared_test_fails_without_the_declaration_that_the_page_explains(copy):
    path = copy / "polars_prevalence" / "_metrics" / "of_rates.py"
    before, declaration, after = path.read_text("utf-8").rpartition(", multiplies_rates=True")
    assert declaration
    path.write_text(before + after, "utf-8")
    result = run_tests(copy, [f"{SHARED_FILES[-1]}::{WIDTH_TEST}"], "native and own")
    assert result.returncode == 1
    assert f"('{NEW_METRIC}', 'mover')" in result.stdout
