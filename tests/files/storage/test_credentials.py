"""Every request of a job goes to one host, with one identity, whichever client makes it."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import polars_prevalence as pp
from tests.files.storage.relay import Relay
from tests.files.storage.sample_files import TESTS

# moto takes any keys, so the headers show what was sent.
pytestmark = pytest.mark.parametrize("server_port", ["moto"], indirect=True)

OTHER_PROFILE = """
[other]
aws_access_key_id = other-key
aws_secret_access_key = other-secret
aws_session_token = other-token
region = ap-south-1
"""


@pytest.fixture
def aws(s3):
    """The folder of the SDK's files in a temporary home, which has an unrelated profile."""
    folder = Path.home() / ".aws"
    folder.mkdir()
    (folder / "credentials").write_text(OTHER_PROFILE)
    (folder / "config").write_text("[profile other]\nregion = ap-south-1\n")
    return folder


@pytest.fixture
def watched(s3, tmp_path):
    """A relay's URL, and a function that runs jobs and gives each (key, region, token) sent."""
    TESTS.write_parquet(tmp_path / "in/t.parquet", mkdir=True)
    TESTS.write_delta(tmp_path / "in/delta")
    s3.put_folder("in", tmp_path / "in")
    identities = set()

    def watch(data, is_request):
        if signed := re.search(rb"Credential=([^/]*)/\d+/([^/]*)", data):
            token = re.search(rb"x-amz-security-token: ?(\S*)", data)
            identities.add(
                tuple(part.decode() for part in (*signed.groups(), token[1] if token else b""))
            )

    def run(options=None):
        pp.score_files(s3 / "in", s3 / "out", "ppv", prevalence=0.1, storage_options=options)
        assert pp.scan(s3 / "out", storage_options=options).collect().height == 4
        return identities

    with Relay(s3.port, watch) as relay:
        yield f"http://127.0.0.1:{relay.port}", run


def test_keys_in_the_options_take_no_token_or_region_from_elsewhere(aws, watched, monkeypatch):
    url, run = watched
    monkeypatch.setenv("AWS_SESSION_TOKEN", "token-of-the-environment")
    options = {"endpoint": url, "aws_access_key_id": "mine", "aws_secret_access_key": "secret"}
    assert run(options) == {("mine", "us-east-1", "")}


def test_no_client_leaves_the_keys_in_the_environment(watched):
    url, run = watched
    run({"endpoint": url, "aws_access_key_id": "mine", "aws_secret_access_key": "hush-hush"})
    # `os.environ` would not show what compiled code has set.
    inherited = subprocess.check_output([sys.executable, "-c", "import os; print(os.environ)"])
    assert b"HTTPS_PROXY" in inherited
    assert b"hush-hush" not in inherited


def test_keys_in_the_environment(aws, watched, monkeypatch):
    url, run = watched
    variables = {"ENDPOINT_URL": url, "ACCESS_KEY_ID": "mine", "SECRET_ACCESS_KEY": "secret"}
    for name, value in (variables | {"REGION": "eu-west-2", "SESSION_TOKEN": "token\n"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    assert run() == {("mine", "eu-west-2", "token")}


@pytest.mark.parametrize("chosen_by", ["variable", "option"])
def test_a_profile_gives_keys_region_and_endpoint(aws, watched, monkeypatch, chosen_by):
    url, run = watched
    (aws / "config").write_text(f"[profile other]\nregion = ap-south-1\nendpoint_url = {url}\n")
    monkeypatch.setenv("AWS_ENDPOINT", "http://127.0.0.1:9")  # where a wrong client would go
    if chosen_by == "variable":
        monkeypatch.setenv("AWS_PROFILE", "other")
    options = {"aws_profile": "other"} if chosen_by == "option" else None
    assert run(options) == {("other-key", "ap-south-1", "other-token")}


def test_a_profile_that_runs_a_program_runs_it_once_a_call(aws, watched, monkeypatch):
    url, run = watched
    keys = json.dumps({"Version": 1, "AccessKeyId": "fetched", "SecretAccessKey": "secret"})
    (aws / "fetch.py").write_text(f"open({str(aws / 'runs')!r}, 'a').write('x'); print({keys!r})")
    (aws / "config").write_text(f"[default]\ncredential_process = {sys.executable} {aws}/fetch.py")
    assert run({"endpoint": url}) == {("fetched", "us-east-1", "")}
    assert (aws / "runs").read_text() == "xx"  # for `score_files` and for `scan`


def test_the_option_beats_every_endpoint_in_the_environment(s3, watched, monkeypatch):
    url, run = watched
    with Relay(s3.port) as elsewhere:
        for name in ("AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{elsewhere.port}")
        assert run(s3.options | {"aws_endpoint_url": url})
    assert not elsewhere.requests


def test_a_changed_environment_reaches_both_clients(s3, monkeypatch):
    written = io.BytesIO()
    TESTS.write_parquet(written)
    s3.put("t.parquet", written.getvalue())
    options = {key: value for key, value in s3.options.items() if "endpoint" not in key}
    for _ in range(2):
        with Relay(s3.port) as relay:  # which is gone by the next turn
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")
            scanned = pp.scan(s3 / "t.parquet", storage_options=options | {"max_retries": 0})
            assert scanned.collect().height == 2
            assert pl.LazyFrame.deserialize(io.BytesIO(scanned.serialize())).collect().height == 2


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "no credentials were found"),
        ({"AWS_PROFILE": "absent"}, r"profile \(absent\) could not be found"),
        ({"AWS_PROFILE": "sso"}, "run aws sso login"),
        ({"AWS_ACCESS_KEY_ID": "mine"}, "AWS_SECRET_ACCESS_KEY"),
        (
            {"AWS_ACCESS_KEY_ID": "k", "AWS_SECRET_ACCESS_KEY": "s", "AWS_SESSION_TOKEN": "a\nb"},
            "'aws_session_token' has a line break",
        ),
    ],
)
def test_credentials_that_cannot_be_resolved(s3, aws, monkeypatch, variables, message):
    url = s3.options["aws_endpoint_url"]
    (aws / "config").write_text(
        f"[profile sso]\nsso_start_url = {url}\nsso_region = us-east-1\n"
        "sso_account_id = 1\nsso_role_name = dummy\n"
    )
    for name, value in (variables | {"AWS_ENDPOINT_URL": url}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.scan(s3 / "t.parquet")
