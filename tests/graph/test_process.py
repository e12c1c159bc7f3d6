"""What the fused back end does to its process. Each test starts a process of its own."""

import subprocess
import sys


def test_the_kernel_runs_while_the_interpreter_shuts_down():
    program = (
        "import atexit, threading, polars as pl, polars_prevalence as pp; "
        "pp.Config(backend='fused'); "
        "d = pl.select(sens=pl.int_range(10**6) / 1e6, spec=0.9); "
        "job = lambda: print(pp.score(d).height); "
        "job(); atexit.register(job); threading.Timer(0.2, job).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"1000000"] * 3
