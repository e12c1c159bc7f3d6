"""The manual's examples run, and its generated parts are current."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

import polars_prevalence as pp
from benchmarks.coverage import published
from docs import build

every_page = pytest.mark.parametrize("page", build.PAGES, ids=lambda page: page.name)


def on_a_terminal(process, line):
    """What a command prints: its notes, its table, and then anything else."""
    ours, theirs = os.openpty()
    wide = {**os.environ, "COLUMNS": "100", "PYTHONIOENCODING": "utf-8"}
    started = process(*shlex.split(line), stdout=theirs, env=wide)
    os.close(theirs)
    table = subprocess.run(["cat"], stdin=ours, capture_output=True, check=False).stdout.decode()
    os.close(ours)
    notes, shown, rest = started.communicate()[1].decode().partition("shown:")
    assert started.returncode == 0, notes
    return notes + re.sub(r"\x1b\[\d*m|\r", "", table) + shown + rest


@every_page
def test_examples(page, process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(build.ROOT / "data", tmp_path / "data")
    names, flags = {}, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    blocks = re.findall(r"```(pycon|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    with pl.Config():
        for kind, block in blocks:
            if kind == "pycon":
                example = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
                runner = doctest.DocTestRunner(optionflags=flags)
                assert runner.run(example, clear_globs=False).failed == 0
                names = example.globs
            for example in block.split("$ polars-prevalence ")[1:] if kind == "console" else ():
                line, _, expected = example.partition("\n")
                printed = on_a_terminal(process, line)
                assert doctest.OutputChecker().check_output(expected, printed, flags), printed
                assert all(Path(name).stat().st_size for name in re.findall(r"-o (\S+)", line))


@every_page
def test_generated_parts_are_current(page):
    assert page.read_text("utf-8") == build.refreshed(page, build.WRITERS), (
        "run python -m docs.build"
    )


@every_page
def test_every_generated_block_has_a_writer_and_text(page):
    blocks = build.blocks(page)
    assert len(blocks) == page.read_text("utf-8").count("<!-- generated"), "a marker is broken"
    assert set(blocks) <= {*build.WRITERS, *published.TABLES}
    empty = [name for name, text in blocks.items() if not text.strip()]
    assert empty == [], "run python -m docs.build --simulate NAME"


def test_every_writer_has_one_block():
    names = [name for page in build.PAGES for name in build.blocks(page)]
    assert sorted(names) == sorted([*build.WRITERS, *published.TABLES])


def test_every_simulation_is_published():
    modules = {path.stem for path in Path(published.__file__).parent.glob("[a-z]*.py")}
    assert modules - set(vars(published)) == {"counting", "published"}


def test_every_public_name_is_in_the_reference():
    text = (build.ROOT / "docs" / "functions.md").read_text("utf-8")
    listed = set(re.findall(r"^::: polars_prevalence\.(\w+)$", text, re.MULTILINE))
    assert set(pp.__all__) - listed == {"MetricName", "__version__"}
