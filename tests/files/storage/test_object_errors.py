"""Whatever goes wrong with object storage gives one clear line, with no secret in it."""

import json
import socket
import threading
import time
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._files.storage.addresses import locate, naming_addresses, polars_arguments
from polars_prevalence._files.storage.request_errors import explain
from polars_prevalence._files.storage.storage_options import StorageSettings
from polars_prevalence._files.write.writing import WriteOptions, write
from tests.files.storage import servers
from tests.files.storage.relay import Relay
from tests.files.storage.sample_files import names_in, write_many, write_studies

NO_RETRIES = {"max_retries": "0"}
SECRET = "dummySECRETdummy"

pytest.importorskip("obstore")


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    write_studies(tmp_path)


@pytest.fixture
def error_line(command):
    """The one line that `score` fails with."""

    def run(*arguments, options, status=1):
        flags = servers.as_flags(options | NO_RETRIES)
        said = command("score", *arguments, *flags, status=status).stderr
        assert said.count("\n") == 1, said
        assert not any(secret in said for secret in (servers.KEY_ID, servers.SECRET, SECRET))
        return said.removeprefix("error: ")

    return run


def scan_parquet(address):
    paths, keywords = polars_arguments([address])
    return pl.scan_parquet(paths, **keywords)


def uses_of(bucket):
    """The arguments for each way to use a bucket."""
    inputs = [[f"{bucket}/{name}"] for name in ("t.parquet", "in/", "*.csv")]
    return inputs + [["a.csv", "-o", f"{bucket}/{name}"] for name in ("o.parquet", "o.csv", "out")]


def test_a_missing_bucket(s3, error_line):
    for arguments in uses_of("s3://absent"):
        said = error_line(*arguments, options=s3.options)
        assert said.startswith("s3://absent")
        assert "the bucket does not exist" in said


def test_a_missing_object(s3, error_line):
    s3.put("in/notes.txt", b"mine")
    assert "no such file" in error_line(s3 / "t.parquet", options=s3.options)
    assert "no file matches it" in error_line(s3 / "in/*.csv", options=s3.options)
    with pytest.raises(pp.PrevalenceError, match="holds no data files"):
        pp.scan(s3 / "in", storage_options=s3.options)


def test_an_empty_or_damaged_object(s3, error_line):
    write_many(Path("t.parquet"), 100)
    s3.put("cut.parquet", Path("t.parquet").read_bytes()[:-20])
    s3.put("empty.csv", b"")
    assert "cut.parquet: it is damaged" in error_line(s3 / "cut.parquet", options=s3.options)
    assert "empty.csv: the file is empty" in error_line(s3 / "empty.csv", options=s3.options)


def test_bad_credentials(s3, error_line):
    with servers.checking_keys(s3.port):
        for wrong in ("aws_access_key_id", "aws_secret_access_key"):
            for arguments in uses_of(s3 / "x"):
                said = error_line(*arguments, options=s3.options | {wrong: SECRET})
                assert "access was refused (HTTP 403" in said
                assert "--storage-option" in said


def test_no_server(error_line):
    options = servers.storage_options(*servers.free_ports(1))
    for arguments in uses_of("s3://tests"):
        assert "127.0.0.1 cannot be reached" in error_line(*arguments, options=options)


def test_a_server_that_is_too_slow(error_line):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        options = servers.storage_options(silent.getsockname()[1]) | {"timeout": "100ms"}
        assert "raise the storage option 'timeout'" in error_line("s3://tests/in/", options=options)
        address = locate("s3://tests/t.parquet", StorageSettings(options | NO_RETRIES))
        # Polars 1 does not say why a request got no answer.
        cause = "cannot be reached" if pl.__version__.startswith("1.") else "in time"
        with pytest.raises(pp.PrevalenceError, match=cause), naming_addresses([address]):
            scan_parquet(address).collect()


def after_bytes(limit, *, uploading):
    """For a `Relay`: true once this many bytes have been uploaded, or downloaded."""
    sizes = []

    def fails_at(data, is_request):
        if is_request == uploading:
            sizes.append(len(data))
        return sum(sizes) > limit

    return fails_at


@pytest.mark.parametrize(
    ("source", "output", "at_fault"),
    [
        ("big.parquet", "o.parquet", "big.parquet"),
        ("big.parquet", None, "big.parquet"),
        ("big.csv", "o.parquet", "big.csv"),
        ("big.parquet", "o.parquet", "o.parquet"),
        ("big.parquet", "o.csv", "o.csv"),
        ("big.parquet", "out", "_polars_prevalence_staging/out/"),
    ],
)
def test_a_server_that_goes_away(s3, error_line, tmp_path, source, output, at_fault):
    write_many(tmp_path / source, 150_000, noise=pl.int_range(pl.len()).hash())
    s3.put(source, (tmp_path / source).read_bytes())
    for name in ("o.parquet", "o.csv"):
        s3.put(name, b"earlier")
    before = names_in(tmp_path)
    with Relay(s3.port, after_bytes(600_000, uploading=at_fault != source)) as relay:
        target = s3 / output if output else "local.parquet"
        options = servers.storage_options(relay.port)
        said = error_line(s3 / source, "-m", "ppv", "-o", target, options=options)
    assert said.startswith(s3 / at_fault)
    assert "went away" in said
    assert (s3.get("o.parquet"), s3.get("o.csv")) == (b"earlier", b"earlier")
    assert names_in(tmp_path) == before


@contextmanager
def echoing_server(status, code):
    """A server that fails every request and, as real ones do, quotes the credentials back."""

    class Handler(BaseHTTPRequestHandler):
        def fail(self):
            message = f"{code} {self.path} {self.headers}"
            body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body.encode())

        do_GET = do_HEAD = do_PUT = do_POST = fail

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


def options_for(scheme, port):
    """An explicit endpoint and dummy credentials, for each kind of storage."""
    endpoint = f"http://127.0.0.1:{port}"
    if scheme == "s3":
        return servers.storage_options(port) | {"aws_session_token": SECRET}
    if scheme in ("az", "abfss"):
        return {"account_name": "dummy", "endpoint": endpoint, "sas_key": f"sv=1&sig={SECRET}"}
    account = dict.fromkeys(("private_key", "private_key_id", "client_email"), SECRET)
    account |= {"gcs_base_url": endpoint, "disable_oauth": True}
    return {"service_account_key": json.dumps(account)}


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (403, "AccessDenied", "access was refused (HTTP 403 AccessDenied)"),
        (400, "ExpiredToken", "access was refused (HTTP 400 ExpiredToken)"),
        (400, "BadChecksum", "as the storage option 'aws_checksum_algorithm'"),
        (503, "SlowDown", "the server failed or refused the request (HTTP 503"),
    ],
)
def test_no_secret_in_a_servers_answer_is_repeated(error_line, scheme, status, code, message):
    with echoing_server(status, code) as port:
        options = options_for(scheme, port)
        assert message in error_line(f"{scheme}://tests/in/", options=options)
        assert message in error_line("a.csv", "-o", f"{scheme}://tests/o.parquet", options=options)
        with pytest.raises(pp.PrevalenceError) as raised:
            pp.scan(f"{scheme}://tests/in/", storage_options=options | NO_RETRIES)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_polars_reaches_the_same_server_and_its_errors_hold_no_secret(scheme):
    with echoing_server(403, "AccessDenied") as port:
        settings = StorageSettings(options_for(scheme, port) | NO_RETRIES)
        address = locate(f"{scheme}://tests/t.parquet", settings)
        refused = rf"^{address}: access was refused \(HTTP 403( AccessDenied)?\): [^:]*$"
        with pytest.raises(pp.PrevalenceError, match=refused), naming_addresses([address]):
            scan_parquet(address).collect()
        with pytest.raises(pp.PrevalenceError, match=refused):
            address.upload(b"x")
        with pytest.raises(pp.PrevalenceError, match=refused):
            write(pl.LazyFrame({"a": [1]}), address, WriteOptions())


@pytest.mark.parametrize(
    ("address", "changed", "status", "message"),
    [
        ("s3://tests/t", {"aws_regoin": SECRET}, 1, "'aws_regoin' is not a storage option"),
        ("s3://tests/t", {"aws_skip_signature": SECRET}, 1, "missing or malformed"),
        ("s3://tests/t", {"aws_secret_access_key": None}, 1, "lack 'aws_secret_access_key'"),
        ("s3://tests/t", {"aws_session_token": f"{SECRET}\nx"}, 2, "has a line break in it"),
        ("s3://tests/t", {"aws_session_token": f"{SECRET}é"}, 1, "another odd character"),
        ("s3://tests/t", {"disable_system_certificates": "true"}, 1, "cannot be reached"),
        ("s3a://tests/t", {}, 1, "s3://tests/t: the server at 127.0.0.1 cannot be reached"),
        ("s3://tests/t", {"aws_endpoint_url": "127.0.0.1:9"}, 2, "must start with https://"),
        ("s3://tests/t", {"retry_timeout_ms": SECRET}, 2, "must be a whole number"),
        (f"s3://me:{SECRET}@tests/t", {}, 1, "give any credentials in --storage-option"),
        (f"s3://me:x/{SECRET}@tests/t", {}, 1, "give any credentials in --storage-option"),
        (f"s3://tests/t?sig={SECRET}", {}, 1, "give any credentials in --storage-option"),
        (f"ftp://me:{SECRET}@127.0.0.1/t", {}, 1, "ftp:// addresses are not read"),
        ("s3://", {}, 1, "s3://bucket/path"),
        ("s3://tests/a//b", {}, 1, "cannot have //"),
    ],
)
def test_a_mistaken_address_or_option(error_line, address, changed, status, message):
    options = servers.storage_options(*servers.free_ports(1)) | changed
    options = {key: value for key, value in options.items() if value is not None}
    assert message in error_line(address, options=options, status=status)


def test_an_abfss_address_names_its_account(error_line):
    with echoing_server(403, "AccessDenied") as port:
        address = "abfss://tests@dummy.dfs.core.windows.net/in"
        said = error_line(address, options=options_for("abfss", port))
    assert said.startswith(f"{address}: access was refused")


def test_an_object_whose_key_has_two_slashes(s3, error_line):
    s3.put("in//a.csv", Path("a.csv").read_bytes())
    if s3.names() != ["in//a.csv"]:
        pytest.skip("this server tidies such a key")
    assert "in//a.csv has //" in error_line(s3 / "in", options=s3.options)


def test_only_a_stall_times_out(s3):
    write_many(Path("t.csv"), 60_000)
    s3.put("t.csv", Path("t.csv").read_bytes())
    with Relay(s3.port, lambda data, is_request: time.sleep(len(data) / 300_000)) as relay:
        options = servers.storage_options(relay.port) | NO_RETRIES | {"timeout": "1s"}
        assert pp.scan(s3 / "t.csv", storage_options=options).collect().height == 60_000
    assert relay.downloaded > 2 * 300_000  # so it took twice the timeout


def test_an_endpoint_with_no_scheme_in_the_environment(error_line, monkeypatch):
    options = servers.storage_options(*servers.free_ports(1))
    monkeypatch.setenv("AWS_ENDPOINT_URL", options.pop("aws_endpoint_url").removeprefix("http://"))
    assert "AWS_ENDPOINT_URL must start with" in error_line("s3://tests/t", options=options)


def test_a_malformed_flag_is_not_quoted(command):
    said = command("score", "a.csv", "--storage-option", SECRET, status=2).stderr
    assert "KEY=VALUE" in said
    assert SECRET not in said


@pytest.mark.parametrize("options", [SECRET, [SECRET], {"client_kwargs": {"key": SECRET}}])
def test_options_of_the_wrong_type(tmp_path, options):
    with pytest.raises(pp.PrevalenceError, match="storage_options") as raised:
        pp.scan(tmp_path / "a.csv", storage_options=options)
    assert isinstance(raised.value, TypeError)
    assert SECRET not in str(raised.value)


def test_a_failed_request_for_the_machines_own_credentials_means_that_there_are_none():
    """From the text alone: no test may let a client ask a metadata service."""
    text = "Generic S3 error: Error performing PUT http://169.254.169.254/latest/api/token in 1s"
    assert explain(OSError(text)).startswith("no credentials were found")
