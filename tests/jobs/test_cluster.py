"""Partitioned folders, on one machine and on a real two-worker cluster."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._jobs.cluster import _client
from tests.files.storage.servers import DASK_ON_LOOPBACK
from tests.synthetic import ROWS

TABLES = pl.select(id=pl.int_range(600), fp=3, fn=7, tn=50).with_columns(
    tp=pl.col("id") % 41, region=pl.format("r{}", pl.col("id") % 3), week=pl.col("id") % 2
)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **DASK_ON_LOOPBACK) as started:
        yield started


@pytest.fixture
def source(tmp_path):
    for (region, week), part in TABLES.group_by("region", "week"):
        folder = tmp_path / "in" / f"region={region}" / f"week={week}"
        folder.mkdir(parents=True)
        part.drop("region", "week").write_parquet(folder / "part.parquet")
    return tmp_path / "in"


def tree(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


def assert_scored(folder, source):
    assert tree(folder) == tree(source)
    expected = pp.score(TABLES, prevalence=0.01)
    assert_frame_equal(pl.read_parquet(folder).sort("id").select(expected.columns), expected)


def test_the_same_partitions_come_out_everywhere(source, tmp_path, cluster, command):
    assert pp.score_files(source, tmp_path / "here", prevalence=0.01).rows == 600
    command(
        "score",
        "in",
        "-p",
        "1%",
        "-o",
        "there",
        "--backend",
        "fused",
        "--scheduler",
        cluster.scheduler_address,
    )
    command("score", "in", "-p", "1%", "-o", "local", "--scheduler", "local")
    for name in ("here", "there", "local"):
        assert_scored(tmp_path / name, source)
    pp.score_files(source, tmp_path / "one.parquet", prevalence=0.01)
    assert_frame_equal(
        pl.read_parquet("one.parquet"), pl.read_parquet("here"), check_column_order=False
    )


def test_a_killed_worker_loses_and_doubles_nothing(source, tmp_path, cluster):
    marker = tmp_path / "killed"

    def kill_the_worker_once(ids):
        if 304 in ids and not marker.exists():
            marker.touch()
            os._exit(1)
        return ids

    fatal = (
        pl.col("id").map_batches(kill_the_worker_once, pl.Int64, is_elementwise=True).alias("same")
    )
    with Client(cluster, set_as_default=False) as client:
        summary = pp.score_files(
            source, tmp_path / "out", ["ppv", fatal], prevalence=0.01, scheduler=client
        )
    assert marker.exists()
    assert (summary.rows, tree(tmp_path / "out")) == (600, tree(source))
    assert pl.read_parquet(tmp_path / "out")["same"].sort().to_list() == list(range(600))


def test_a_bad_row_names_its_file_and_no_folder_looks_complete(source, tmp_path, cluster, command):
    remote = ["--scheduler", cluster.scheduler_address]
    command("score", "in", "-p", "1%", "-o", "earlier")
    bad = source / "region=r2" / "week=1" / "part.parquet"
    pl.read_parquet(bad).with_columns(pl.col("id").replace(11, -1).alias("tp")).write_parquet(bad)
    for arguments in (["-o", "new"], ["-o", "new", *remote], ["-o", "earlier", *remote]):
        error = command("score", "in", *arguments, status=1).stderr
        assert f"{Path('region=r2/week=1/part.parquet')}: row 2: tp" in error
        assert sorted(path.name for path in tmp_path.iterdir()) == ["earlier", "in"]
    assert_scored(tmp_path / "earlier", source)
    assert "1 row had" in command("score", "in", "-o", "earlier", "--no-strict", *remote).stderr


def test_only_an_earlier_result_is_replaced(source, tmp_path):
    (tmp_path / "mine").mkdir()
    TABLES.write_parquet(tmp_path / "mine" / "thesis.parquet")
    for output, message in (
        (tmp_path / "mine", "not an earlier result"),
        (source, "the input"),
        (source / "out", "inside"),
    ):
        with pytest.raises(pp.PrevalenceError, match=message):
            pp.score_files(source, output)
    assert tree(tmp_path / "mine") == [Path("thesis.parquet")]


def test_evaluate_sums_each_files_counts(command, cluster):
    for number, part in enumerate(ROWS.iter_slices(170)):
        part.write_parquet(f"{number}.parquet")
    arguments = ["*.parquet", "--truth", "y", "--predicted", "guess", "--by", "g", "-m", "mcc"]
    expected = (
        ROWS.group_by("g").agg(pp.labels("y", "guess").cells()).sort("g").pipe(pp.score, "mcc")
    )
    assert_frame_equal(
        command("evaluate", *arguments, "--scheduler", cluster.scheduler_address).frame, expected
    )


def test_a_local_cluster_listens_on_loopback_only():
    with _client("local", 2) as client:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = [
            c for process in family for c in process.net_connections() if c.status == "LISTEN"
        ]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        assert len(client.nthreads()) == 2


def test_the_workers_compile_the_kernel(source, tmp_path, cluster):
    def compiled():
        kernel = sys.modules.get("polars_prevalence._graph.kernel")
        return kernel._compiled.cache_info().misses if kernel else 0

    with Client(cluster, set_as_default=False) as client, pp.Config(backend="fused"):
        before = sum(client.run(compiled).values())
        pp.score_files(source, tmp_path / "out", ["kappa", "dor"], scheduler=client)
        assert sum(client.run(compiled).values()) > before


def test_workers_leave_no_temporary_copies(command, cluster):
    def copies():
        from polars_prevalence._files.storage.temporary import EXISTING_FOLDERS

        return len(EXISTING_FOLDERS)

    for name in ("a.csv", "b.csv"):
        Path(name).write_text(TABLES.write_csv(), "utf-16")
    result = command("score", "?.csv", "-o", "out", "--scheduler", cluster.scheduler_address)
    assert "a.csv: encoding utf-16" in result.stderr
    with Client(cluster, set_as_default=False) as client:
        assert set(client.run(copies).values()) == {0}


def test_no_workers_and_then_no_scheduler(source, process, tmp_path):
    with LocalCluster(n_workers=0, **DASK_ON_LOOPBACK) as idle:
        started = process("score", "in", "-o", "out", "--scheduler", idle.scheduler_address)
        assert b"no workers: waiting" in started.stderr.readline()
    said = started.communicate(timeout=90)[1].decode()
    assert (started.returncode, said.count("\n")) == (1, 1), said
    assert "scheduler was lost" in said
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_script_without_a_main_guard(source, tmp_path):
    script = "import polars_prevalence as pp\npp.score_files('in', 'out', scheduler='local')\n"
    (tmp_path / "job.py").write_text(script)
    ran = subprocess.run(
        [sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True, timeout=90
    )
    assert ran.stderr.endswith('make the call under if __name__ == "__main__":\n')
    assert ran.stderr.count("Traceback") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "job.py"]
