"""What the fused back end does to its process. Each test starts a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

IMPORTS = "import numpy as np, polars as pl, polars_prevalence as pp\n"


def run(program, **environment):
    """Run a program, check that it ends well and prints no error, and return its words."""
    line = [sys.executable, "-c", IMPORTS + textwrap.dedent(program)]
    environment = {**os.environ, "POLARS_MAX_THREADS": "2", **environment}
    done = subprocess.run(line, capture_output=True, text=True, env=environment, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_exit_waits_for_batches_that_outlive_a_failed_query():
    printed = run("""
        import threading, time
        from polars_prevalence._graph.kernel import Kernel

        call = Kernel.__call__
        started = threading.Event()

        def slow_unless_invalid(self, inputs):
            if max(series.max() for series in inputs) > 1:
                started.wait(5)
            else:
                started.set()
                for _ in range(300):
                    time.sleep(0.001)
                print("finished", flush=True)
            return call(self, inputs)

        Kernel.__call__ = slow_unless_invalid
        pp.Config(backend="fused")
        tests = pl.LazyFrame({"sens": [95.0, 0.9], "spec": 0.9})
        try:
            pp.score(tests, "youden").collect(engine="streaming")
        except pl.exceptions.InvalidOperationError:
            print("caught", flush=True)
    """)
    assert sorted(printed) == ["caught", "finished"]


def test_the_command_exits_with_status_1_for_an_invalid_value(process, tmp_path):
    (tmp_path / "bad.csv").write_text("sens,spec\n0.9,0.9\n95,0.9\n0.8,0.8\n")
    running = process("score", "bad.csv", "-p", ".1", "--backend", "fused", "-o", "out.csv")
    _, errors = running.communicate()
    assert running.returncode == 1
    assert b"got 95" in errors


def test_the_kernel_runs_while_the_interpreter_shuts_down():
    printed = run("""
        import atexit, threading

        pp.Config(backend="fused")
        tests = pl.select(sens=pl.int_range(10**6) / 1e6, spec=0.9)

        def job():
            print(pp.score(tests).height)

        job()
        atexit.register(job)
        threading.Timer(0.2, job).start()
    """)
    assert printed == ["1000000"] * 3


def test_loops_on_all_of_polars_threads_do_not_deadlock():
    printed = run("""
        from polars_prevalence._graph import kernel

        kernel._BLOCK_ROWS = 64
        pp.Config(backend="fused")
        gappy = pl.Series([1, None, 0, 1] * 500)
        dtypes = [pl.Float64, pl.Int32, pl.Int128, pl.Decimal(4, 2)]
        tests = pl.DataFrame({f"x{i}": gappy.cast(dtype) for i, dtype in enumerate(dtypes)})
        youdens = {name: pp.rates(name, name).youden() for name in tests.columns}
        for _ in range(20):
            print(*set(tests.select(**youdens).sum().row(0)))
    """)
    assert printed == ["500.0"] * 20


def test_arrays_given_to_fused_expressions_are_freed():
    (grown,) = run("""
        import psutil

        pp.Config(backend="fused")
        tests = pl.select(sensitivity=pl.int_range(10**6) / 1e6, specificity=0.9)
        sizes = []
        for _ in range(50):
            tests.select(pp.rates().at(np.random.rand(10**6)).ppv())
            sizes.append(psutil.Process().memory_info().rss)
        print(sizes[-1] - sizes[9])
    """)
    assert int(grown) < 100e6  # The last 40 arrays hold 320 MB.


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has PR_SET_MDWE")
def test_without_executable_memory_auto_is_native_and_fused_says_why():
    program = """
        import ctypes
        from polars_prevalence._graph import backends

        tests = pl.select(sens=pl.int_range(20_000) / 2e4, spec=0.9)
        with pp.Config(backend="fused"):
            built_before = pp.score(tests.lazy(), "regime", prevalence=0.3)

        PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN = 65, 1
        if ctypes.CDLL(None).prctl(PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0):
            print("unsupported")
            raise SystemExit
        backends.repays_compiling = lambda *_: True
        print(pp.score(tests, "regime", prevalence=0.3).equals(built_before.collect()))
        try:
            pp.Config(backend="fused")
        except pp.PrevalenceError as error:
            print(error)
    """
    printed = run(program, POLARS_SKIP_CPU_CHECK="1")
    if printed == ["unsupported"]:
        pytest.skip("this kernel is older than PR_SET_MDWE")
    assert " ".join(printed).startswith("True the fused back end needs executable memory")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send itself SIGINT")
@pytest.mark.parametrize(
    "query", ["score(tests)", "score(tests.lazy()).collect(engine='streaming')"]
)
def test_ctrl_c_raises_keyboard_interrupt(query):
    printed = run(f"""
        import os, signal, threading, time

        signal.signal(signal.SIGINT, signal.default_int_handler)
        pp.Config(backend="fused")
        tests = pl.select(tp=pl.int_range(700_000), fp=3, fn=7, tn=50)
        pp.{query}
        for attempt in range(20):
            delay = 0.02 + attempt / 1000
            try:
                try:
                    threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
                    while True:
                        pp.{query}
                finally:
                    time.sleep(0.01)  # Polars raises for the signal, and then Python does.
            except KeyboardInterrupt:
                print("interrupted")
    """)
    assert printed == ["interrupted"] * 20
