"""Run one task for each file, in this process or on a Dask cluster."""

from __future__ import annotations

import logging
import multiprocessing
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from polars_prevalence._errors import (
    ArgumentTypeError,
    PrevalenceError,
    kept_notes,
    log,
    require,
    warn,
)
from polars_prevalence._files.storage.inputs import File
from polars_prevalence._files.storage.temporary import temporary_scope

_Result = TypeVar("_Result")


def for_each_file(
    task: Callable[[File], _Result],
    files: Sequence[File],
    scheduler: Any,
    done: Callable[[], None] = lambda: None,
) -> list[_Result]:
    """Run the task on each file, and give the results in the order of the files.

    With a `scheduler`, the tasks run on Dask. A task must then be safe to run twice, because Dask
    repeats it if its worker dies. `done` is called each time a file is finished.
    """
    if scheduler is not None:
        with _client(scheduler, len(files)) as client:
            return _run_on_cluster(client, task, files, done)
    results = []
    for file in files:
        with temporary_scope():
            results.append(task(file))
        done()
    return results


class _Outcome(NamedTuple):
    """What a worker sends back for one file."""

    result: Any
    error: Exception | None
    notes: Sequence[str]
    warnings: list[str]


def _run_on_worker(task: Callable[[File], object], file: File) -> _Outcome:
    """Run a task, keeping its notes and warnings for the user, who cannot see the worker.

    An expected error is returned, since Dask would log a raised one with its traceback.
    """
    result = None
    failure = None
    with warnings.catch_warnings(record=True) as caught, kept_notes() as notes, temporary_scope():
        warnings.simplefilter("always")
        try:
            result = task(file)
        except (PrevalenceError, OSError) as error:
            failure = error
    # The worker's other threads log to the same place, about other files.
    own_notes = [note for note in notes if note.startswith(file.name)]
    user_warnings = [str(item.message) for item in caught if issubclass(item.category, UserWarning)]
    return _Outcome(result, failure, own_notes, user_warnings)


def _run_on_cluster(
    client: Any, task: Callable[[File], _Result], files: Sequence[File], done: Callable[[], None]
) -> list[_Result]:
    """Submit a task for each file, and wait for them all. The first failure cancels the rest."""
    distributed = require("distributed", "cluster")
    if not client.nthreads():
        log.warning("the cluster has no workers: waiting for one")
    file_of_future = {}
    for file in files:
        sent = file
        if isinstance(file.path, Path):  # a worker may have another working directory
            sent = file._replace(path=file.path.absolute())
        file_of_future[client.submit(_run_on_worker, task, sent, pure=False)] = file
    result_of_future = {}
    try:
        for future in distributed.as_completed(file_of_future, loop=client.loop):
            result_of_future[future] = _receive(future, file_of_future[future])
            done()
    finally:
        if client.status == "running":
            client.cancel(list(file_of_future))
    return [result_of_future[future] for future in file_of_future]


def _receive(future: Any, file: File) -> Any:
    """A finished task's result. Its notes, warnings and error are repeated in this process."""
    distributed = require("distributed", "cluster")
    try:
        outcome: _Outcome = future.result()
    except distributed.KilledWorker:
        raise PrevalenceError(
            f"{file.name}: every worker that took this file died: give the workers more memory"
        ) from None
    except CancelledError:
        raise PrevalenceError("the Dask scheduler was lost: start it, and run this again") from None
    for note in outcome.notes:
        log.warning("%s", note)
    for message in outcome.warnings:
        warn(message)
    if outcome.error is not None:
        raise outcome.error
    return outcome.result


@contextmanager
def _client(scheduler: Any, tasks: int) -> Iterator[Any]:
    """A Dask client for a `scheduler=` argument. What is started here is closed on leaving."""
    distributed = require("distributed", "cluster")
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    with ExitStack() as started:
        if scheduler == "local":
            scheduler = started.enter_context(_local_cluster(distributed, tasks))
        try:
            client = distributed.Client(scheduler, timeout=10, set_as_default=False)
        except TypeError:
            raise ArgumentTypeError(
                "`scheduler=` is an address, a Dask client or cluster, or 'local', "
                f"got {type(scheduler).__name__}"
            ) from None
        except (OSError, ValueError) as error:
            raise PrevalenceError(
                f"cannot reach a Dask scheduler at {scheduler} ({error}): "
                "check the address, or use `scheduler='local'`"
            ) from None
        yield started.enter_context(client)


def _local_cluster(distributed: Any, tasks: int) -> Any:
    """Start a cluster on this machine, listening on loopback only."""
    _check_that_workers_can_start()
    # Polars uses several threads for each task, so there is a worker for every four cores.
    workers = max(2, (os.cpu_count() or 1) // 4)
    return distributed.LocalCluster(
        n_workers=min(tasks, workers),
        threads_per_worker=1,
        host="127.0.0.1",
        # The port for status pages is opened even without a dashboard.
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL + 1,
    )


def _check_that_workers_can_start() -> None:
    """Refuse a script that makes its call outside ``if __name__ == "__main__":``.

    Each new process imports the user's script, and so would start a cluster of its own. Some
    versions of Dask restart such a worker for ever, so one idle process is tried first.
    """
    is_importing_the_script = getattr(multiprocessing.current_process(), "_inheriting", False)
    if is_importing_the_script:  # this is that trial process, and its parent gives the message
        raise SystemExit(1)
    trial = multiprocessing.get_context("spawn").Process()
    trial.start()
    trial.join()
    if trial.exitcode != 0:
        raise PrevalenceError(
            "the workers of `scheduler='local'` cannot start: in a script, make the call under "
            'if __name__ == "__main__":'
        )
