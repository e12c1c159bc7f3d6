"""`storage_options=`: one set of keys, from which both Polars and obstore reach a bucket.

Both use the same Rust library, ``object_store``. But Polars takes all its settings in one
dictionary, and obstore takes those for the store, the HTTP client and retries apart.
"""

from __future__ import annotations

import functools
import os
import re
import uuid
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, TypeAlias

from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError, require
from polars_prevalence._files.storage.aws import HTTP_URL, AwsAccess
from polars_prevalence._files.storage.request_errors import StorageError, explain_bad_settings

StorageOptions: TypeAlias = Mapping[str, str | int | float | bool]

_PROVIDER_PREFIX = re.compile(r"^(aws|google|azure)_")
_HTTP_CLIENT_KEY = re.compile(
    r"allow_http|allow_invalid_certificates|disable_system_certificates|default_content_type"
    r"|(connect_|read_)?timeout|randomize_addresses|user_agent|(http1|http2|pool|proxy)_\w+"
)
# Polars' own keys, whose values are numbers. All the others take text.
_POLARS_KEY = re.compile(r"max_retries|file_cache_ttl|(retry|rate)_\w+")
_ENDPOINT_KEY = re.compile(r"(storage_)?endpoint(_url(_s3)?)?|base_url")
_KEY_OF_SEVERAL_LINES = re.compile(r"service_account_key|proxy_ca_certificate")
_STALL = "5m"  # it also bounds the upload of one chunk, during which nothing is received
_NO_LIMIT = "365d"


class StorageSettings:
    """The checked storage options of one job, and the clients that are made from them.

    They may hold secrets, so their `repr` shows nothing.
    """

    def __init__(self, options: StorageOptions | None, job: str | None = None) -> None:
        if options is not None and not isinstance(options, Mapping):
            raise ArgumentTypeError(
                f"`storage_options=` is a dictionary, got {type(options).__name__}"
            )
        self._job = job or uuid.uuid4().hex[:12]
        self._clients: dict[str, Any] = {}
        self._values: dict[str, Any] = {}
        for key, value in (options or {}).items():
            if not isinstance(key, str) or not isinstance(value, str | int | float):
                raise ArgumentTypeError(
                    "the keys of `storage_options=` are text, and its values are text or numbers"
                )
            self._values[key.lower()] = _checked_value(key.lower(), value)

    def __repr__(self) -> str:
        return "StorageSettings(...)"

    def __reduce__(self) -> tuple[Any, ...]:
        """Send a worker the options alone. It resolves the rest once, in its own environment."""
        return _settings_on_worker, (tuple(self._values.items()), self._job)

    @functools.cached_property
    def _aws(self) -> AwsAccess:
        return AwsAccess(self._values)

    def for_polars(self, bucket: str) -> dict[str, Any]:
        """The keywords with which Polars scans the bucket at this URL."""
        self.client(bucket)  # which words any fault in the options
        is_s3 = bucket.startswith("s3://")
        # Polars keeps a client for each set of options, whatever the environment has become
        # since. The job's own user agent makes it build a new one.
        options = {"user_agent": f"polars-prevalence/{self._job}"}
        options |= self._aws.options if is_s3 else self._values
        has_keys = is_s3 and not self._aws.is_anonymous
        return {
            "storage_options": options,
            "credential_provider": self._aws.keys_for_polars if has_keys else None,
        }

    def for_delta(self, bucket: str) -> dict[str, Any]:
        """`for_polars`, for a Delta table, whose log is read by a third client."""
        keywords = self.for_polars(bucket)
        options = {"allow_http": "true"}
        if keywords["credential_provider"] and "AWS_SESSION_TOKEN" in os.environ:
            options["aws_session_token"] = ""  # or it takes that token for keys that have none
        for key, value in keywords["storage_options"].items():
            if not _POLARS_KEY.fullmatch(key):
                options[key] = value
        return keywords | {"storage_options": options}

    def client(self, bucket: str) -> Any:
        """The obstore client for the bucket at this URL."""
        if bucket not in self._clients:
            store = require("obstore.store", "cloud")
            try:
                self._clients[bucket] = self._new_client(store, bucket)
            except (PrevalenceError, ImportError):
                raise
            except Exception as error:  # of many types, and any of them may quote a secret
                raise StorageError(f"{bucket}: {explain_bad_settings(error)}") from None
        return self._clients[bucket]

    def _new_client(self, store: Any, bucket: str) -> Any:
        if not bucket.startswith("s3://"):
            return store.from_url(bucket, **_obstore_keywords(self._values))
        return store.S3Store(
            bucket.removeprefix("s3://"),
            credential_provider=None if self._aws.is_anonymous else self._aws.keys_for_obstore,
            **_obstore_keywords(self._aws.options),
        )


@functools.lru_cache(maxsize=4)
def _settings_on_worker(options: tuple[tuple[str, Any], ...], job: str) -> StorageSettings:
    return StorageSettings(dict(options), job)


def _obstore_keywords(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, sorted into the keywords of an obstore client."""
    store = {}
    client = {"allow_http": "true"}  # as in Polars: an http:// endpoint needs no second option
    for key, value in options.items():
        bare_key = _PROVIDER_PREFIX.sub("", key)
        if _HTTP_CLIENT_KEY.fullmatch(bare_key):
            client[bare_key] = value
        elif not _POLARS_KEY.fullmatch(key):
            store[key] = value
    # obstore's own `timeout` would end a long download however well it was going.
    client.setdefault("read_timeout", client.get("timeout", _STALL))
    client["timeout"] = _NO_LIMIT
    retries = {}
    if "max_retries" in options:
        retries["max_retries"] = options["max_retries"]
    if "retry_timeout_ms" in options:
        retries["retry_timeout"] = timedelta(milliseconds=options["retry_timeout_ms"])
    return {"config": store, "client_options": client, "retry_config": retries}


def _checked_value(key: str, value: str | float) -> str | float:
    """A value in the type that its key takes. No message quotes it, since it may be a secret."""
    if isinstance(value, bool):
        return "true" if value else "false"
    text = str(value).strip()  # a key that was read from a file ends in a line break
    if _POLARS_KEY.fullmatch(key):
        if text.isdecimal():
            return int(text)
        if key == "retry_base_multiplier" and re.fullmatch(r"\d+\.\d+", text):
            return float(text)
        raise OptionError(f"the storage option {key!r} must be a whole number")
    bare_key = _PROVIDER_PREFIX.sub("", key)
    if _ENDPOINT_KEY.fullmatch(bare_key) and not HTTP_URL.fullmatch(text):
        raise OptionError(f"the storage option {key!r} must start with https:// or http://")
    if not (text.isprintable() or _KEY_OF_SEVERAL_LINES.fullmatch(bare_key)):
        raise OptionError(f"the storage option {key!r} has a line break in it: copy it again")
    return text
