"""An empty folder for each test, on each S3 server that this machine can run."""

import os
import uuid

import pytest

from tests.files.storage import servers


@pytest.fixture(scope="session", params=["moto", "seaweedfs"])
def server_port(request, tmp_path_factory):
    pytest.importorskip("obstore")
    pytest.importorskip("moto")
    if request.param == "seaweedfs" and not servers.has_seaweedfs():
        pytest.skip("SeaweedFS is not installed: put its `weed` on the PATH")
    start = servers.moto if request.param == "moto" else servers.seaweedfs
    with start(tmp_path_factory.mktemp(request.param)) as port:
        yield port


@pytest.fixture(autouse=True)
def _no_cloud_account(monkeypatch, tmp_path_factory):
    """Keep the machine's own credentials and endpoints away from every client."""
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "GOOGLE_", "AZURE_")) or name.upper().endswith(
            "_PROXY"
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    for name, value in servers.NO_METADATA_LOOKUPS.items():
        monkeypatch.setenv(name, value)
    # The servers speak plain HTTP. A client that ignores their endpoint ends at this closed port.
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:9")


class Folder:
    """An empty folder on a server, with the options that reach it. `folder / name` is a URL."""

    def __init__(self, port):
        self.port = port
        self.options = servers.storage_options(port)
        self.flags = servers.as_flags(self.options)
        self._prefix = f"{uuid.uuid4().hex}/"
        self._client = servers.client(port)

    def __truediv__(self, name):
        return f"s3://{servers.BUCKET}/{self._prefix}{name}"

    def put(self, name, content):
        self._client.put_object(Bucket=servers.BUCKET, Key=self._prefix + name, Body=content)

    def put_folder(self, name, folder):
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(f"{name}/{path.relative_to(folder).as_posix()}", path.read_bytes())

    def get(self, name):
        return self._client.get_object(Bucket=servers.BUCKET, Key=self._prefix + name)[
            "Body"
        ].read()

    def names(self, under=""):
        """The objects' names, less the start that is asked for."""
        start = self._prefix + under
        listed = self._client.list_objects_v2(Bucket=servers.BUCKET, Prefix=start)
        return sorted(entry["Key"].removeprefix(start) for entry in listed.get("Contents", []))

    def incomplete_uploads(self):
        listed = self._client.list_multipart_uploads(Bucket=servers.BUCKET, Prefix=self._prefix)
        return listed.get("Uploads", [])

    def contents(self):
        return {name: self.get(name) for name in self.names()}


@pytest.fixture
def s3(server_port):
    return Folder(server_port)
