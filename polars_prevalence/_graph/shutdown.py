"""Waiting, when the interpreter exits, for batches that Polars has left running.

When a streaming query fails, or is interrupted, `collect` returns while other batches are still in
Python code on Polars' threads. An interpreter that shuts down under them ends those threads in a
way that Rust does not allow, and the process aborts.
"""

from __future__ import annotations

import sys
import time
from pathlib import Path
from types import FrameType

import polars as pl

_LONGEST_WAIT = 30  # seconds; only a daemon thread that keeps starting queries could need more
_PAUSE = 0.005  # seconds


def wait_for_batches() -> None:
    """Return once no thread is running Python code that Polars has called."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        # Pause first, so that a batch that is waiting for the GIL starts, and can be seen.
        time.sleep(_PAUSE)
        if not any(map(_was_called_by_polars, sys._current_frames().values())):
            return


def _was_called_by_polars(frame: FrameType) -> bool:
    """Whether the outermost Python function on a thread's stack is one of Polars' own."""
    while frame.f_back is not None:
        frame = frame.f_back
    return Path(frame.f_code.co_filename).is_relative_to(Path(pl.__file__).parent)
