"""How a command ends: on a signal, a closed pipe, a terminal or a mistaken option."""

import os
import signal
import subprocess
import time

import polars as pl
import pytest

from tests.files.storage.sample_files import (
    TESTS,
    ending,
    names_in,
    posix,
    write_many,
    write_studies,
    write_tests,
)


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    write_tests(tmp_path)
    write_studies(tmp_path)


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(process, tmp_path, stop):
    write_many(tmp_path / "big.parquet", 3_000_000)
    (tmp_path / "out.csv").write_text("earlier")
    before = names_in(tmp_path)
    default = lambda: signal.signal(stop, signal.SIG_DFL)  # noqa: E731
    run = process(
        "score", "big.parquet", "--confidence", "0.95", "-o", "out.csv", preexec_fn=default
    )
    while run.poll() is None and not list(tmp_path.glob(".*.tmp/*")):
        time.sleep(0.01)
    run.send_signal(stop)
    assert (run.communicate()[1], run.returncode) == (b"interrupted\n", 128 + stop)
    assert (names_in(tmp_path), (tmp_path / "out.csv").read_text()) == (before, "earlier")


@posix
def test_a_closed_pipe_ends_quietly(process, tmp_path):
    write_many(tmp_path / "big.csv", 600_000)
    with process("score", "big.csv") as run:
        assert run.stdout.readline().startswith(b"tp,fn,fp,tn,")
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"", 0)


@posix
def test_a_terminal_gets_a_table_and_progress_and_no_control_codes_from_the_file(process, tmp_path):
    TESTS.with_columns(test=pl.Series(["[red]x\x1b]0;owned\x07", "b"])).write_parquet(
        tmp_path / "t.parquet"
    )
    reader, writer = os.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "80"}
    run = process(
        "score",
        "t.parquet",
        "-p",
        "1%",
        stdout=writer,
        stderr=writer,
        stdin=subprocess.DEVNULL,
        env=environment,
    )
    os.close(writer)
    shown = b""
    with open(reader, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):  # noqa: PT012, PTH123
        while chunk := terminal.read(4096):
            shown += chunk
    assert run.wait() == 0
    assert all(
        part in shown for part in (b"Scoring", b"0.1538", b"mcc_ratio", b"[red]x\\x1b]0;owned")
    )
    assert b"\x1b]0" not in shown


def test_a_closed_standard_output(process):
    started = process("score", "a.csv", stdout=None, preexec_fn=lambda: os.close(1))
    assert ending(started) == (1, None, "error: standard output is closed: give -o FILE\n")


@pytest.mark.parametrize("arguments", [["metrics"], ["score", "a.csv"], ["score", "--help"]])
def test_a_terminal_that_has_only_ascii(process, arguments):
    ours, theirs = os.openpty()
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    started = process(*arguments, stdout=theirs, env=ascii_only)
    os.close(theirs)
    subprocess.run(["cat"], stdin=ours, capture_output=True, check=False)
    os.close(ours)
    assert ending(started)[0] == 0


@pytest.mark.parametrize(
    "mistake",
    ["-m nonsense", "--confidence 95", "--decimal x", "--compression x", "-o x.doc", "-p 5"],
)
def test_a_mistake_in_the_options_exits_with_2(command, mistake):
    assert "error: " in command("score", "a.csv", *mistake.split(), status=2).stderr.lower()
