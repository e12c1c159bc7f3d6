"""A folder in a bucket is replaced whole, wherever its job is killed, fails or is overtaken."""

import itertools
import re
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._files.storage import addresses
from tests.files.storage import servers
from tests.files.storage.relay import ANSWER, Relay, at_message

# Each run overwrites one of the old parts, adds one and drops one.
RUNS = {"old": "ab", "new": "bc", "rival": "bd", "like_old": "ab"}


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for run, sites in RUNS.items():
        for site in sites:
            Path(run, f"site={site}").mkdir(parents=True)
            rows = pl.select(run=pl.lit(run), tp=8, fp=1, fn=2, tn=9)
            rows.write_parquet(f"{run}/site={site}/p.parquet")


def write(s3, run, case, port=None):
    options = servers.storage_options(port or s3.port) | {"max_retries": 0}
    pp.score_files(run, s3 / f"{case}/out", "ppv", storage_options=options)


def whole_run(rows):
    """The name of the run whose rows these are. They must be all of its rows, and no others."""
    run = rows["run"][0]
    assert rows["run", "site"].rows() == [(run, site) for site in RUNS[run]]
    return run


def ours(s3, case):
    return whole_run(pp.scan(s3 / f"{case}/out", storage_options=s3.options).collect())


def by_polars(s3, case):
    rows = pl.scan_parquet(
        s3 / f"{case}/out/", storage_options=s3.options, credential_provider=None
    )
    return whole_run(rows.collect())


def assert_is_finished(s3, case, run):
    assert s3.names(f"{case}/") == [f"out/site={site}/p.parquet" for site in RUNS[run]]
    assert by_polars(s3, case) == run


def requests_of_a_job(s3):
    write(s3, "old", "counted")
    with Relay(s3.port) as relay:
        write(s3, "new", "counted", relay.port)
    return relay.requests


@pytest.mark.parametrize("fault", ["killed", "one answer is lost"])
def test_a_fault_at_each_request_in_turn(s3, fault):
    outcomes = []
    for case in range(len(requests_of_a_job(s3))):
        write(s3, "old", case)
        fails_at = at_message(case) if fault == "killed" else at_message(case, start=ANSWER)
        with Relay(s3.port, fails_at, recovers=fault != "killed") as relay:
            try:
                write(s3, "new", case, relay.port)
                assert_is_finished(s3, case, "new")
            except pp.PrevalenceError as error:
                assert "went away" in str(error)  # noqa: PT017
        outcomes.append(ours(s3, case))
        partition = pp.scan(s3 / f"{case}/out/site=b", storage_options=s3.options).collect()
        assert partition["run"].to_list() == outcomes[-1:]
        if any("unfinished" in name for name in s3.names(f"{case}/out/")):
            with pytest.raises(pl.exceptions.PolarsError):
                by_polars(s3, case)
        else:
            assert by_polars(s3, case) == outcomes[-1]
        write(s3, "rival", case)
        assert_is_finished(s3, case, "rival")
    phases = [run for run, _ in itertools.groupby(outcomes)]
    assert phases == ["old", "new"] if fault == "killed" else set(phases) == {"old", "new"}


def race(s3, case, rival):
    """Pause a job at the request of this number while another runs. Give the first one's error."""
    write(s3, "old", case)
    finished = []
    with Relay(s3.port, at_message(case, lambda: finished.append(write(s3, rival, case)))) as relay:
        try:
            write(s3, "new", case, relay.port)
            said = None
        except pp.PrevalenceError as error:
            said = str(error)
    assert finished
    return said


def test_a_rival_at_each_request_in_turn(s3):
    outcomes = []
    for case in range(len(requests_of_a_job(s3))):
        said = race(s3, case, "rival")
        outcomes.append((ours(s3, case), said and "lost a race" in said))
        assert_is_finished(s3, case, outcomes[-1][0])
    # The rival is over before the job has begun, wins the race, or starts after the job's commit.
    phases = [phase for phase, _ in itertools.groupby(outcomes)]
    assert phases == [("new", None), ("rival", True), ("rival", None)]


def test_a_deletion_that_hits_a_later_result_is_never_silent(s3):
    requests = requests_of_a_job(s3)
    last_copy = max(n for n, request in enumerate(requests) if re.match("PUT .*parquet$", request))
    deletion = next(n for n in range(last_copy, len(requests)) if "delete" in requests[n].lower())
    assert "may now lack a part" in race(s3, deletion, "like_old")
    with pytest.raises(pp.PrevalenceError, match="unfinished"):
        ours(s3, deletion)
    write(s3, "rival", deletion)
    assert_is_finished(s3, deletion, "rival")


def test_a_part_too_large_for_the_server_to_copy(s3, monkeypatch):
    monkeypatch.setattr(addresses, "_LARGEST_COPY_BYTES", 10)
    write(s3, "new", "large")
    assert_is_finished(s3, "large", "new")


@pytest.mark.parametrize(
    "denied", ["PUT .*_staging", "GET .*_staging", "PUT .*/out/_", "POST .*delete"]
)
def test_a_missing_permission_is_named_before_any_work(s3, denied):
    class Gate(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers = 403, [("Content-Length", "0")]
            if re.match(denied, self.requestline):
                body = b""
            else:
                server = HTTPConnection("127.0.0.1", s3.port)
                server.request(self.command, self.path, body, dict(self.headers))
                answer = server.getresponse()
                status, body = answer.status, answer.read()
                headers = [item for item in answer.getheaders() if item[0] != "Transfer-Encoding"]
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    write(s3, "old", "denied")
    Path("new/site=b/p.parquet").write_bytes(b"work on this would fail in another way")
    with ThreadingHTTPServer(("127.0.0.1", 0), Gate) as gate:
        threading.Thread(target=gate.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(pp.PrevalenceError, match="needs permission to list, read, write and"):
            write(s3, "new", "denied", gate.server_port)
        gate.shutdown()
    assert ours(s3, "denied") == by_polars(s3, "denied") == "old"
