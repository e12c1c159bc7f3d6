"""`storage_options=`: one set of keys, passed to both Polars and obstore.

Both use the same Rust library, ``object_store``. But Polars takes all its settings in one
dictionary, and obstore takes those for the store, the HTTP client and retries apart.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, TypeAlias

from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError

StorageOptions: TypeAlias = Mapping[str, str | int | float | bool]

_PROVIDER_PREFIX = re.compile(r"^(aws|google|azure)_")
_HTTP_CLIENT_KEY = re.compile(
    r"allow_http|allow_invalid_certificates|(connect_|read_)?timeout|default_content_type"
    r"|randomize_addresses|user_agent|(http1|http2|pool|proxy)_\w+"
)
# Polars' own keys, whose values are numbers. All the others take text.
_POLARS_KEY = re.compile(r"max_retries|file_cache_ttl|(retry|rate)_\w+")
_ENDPOINT_KEY = re.compile(r"(storage_)?endpoint(_url(_s3)?)?|base_url")
_HTTP_URL = re.compile(r"https?://\S+")


class StorageSettings:
    """Checked storage options. They may hold secrets, so their `repr` shows nothing."""

    def __init__(self, options: StorageOptions | None) -> None:
        if options is not None and not isinstance(options, Mapping):
            raise ArgumentTypeError(
                f"`storage_options=` is a dictionary, got {type(options).__name__}"
            )
        self._values: dict[str, Any] = {}
        for key, value in (options or {}).items():
            if not isinstance(key, str) or not isinstance(value, str | int | float):
                raise ArgumentTypeError(
                    "the keys of `storage_options=` are text, and its values are text or numbers"
                )
            self._values[key.lower()] = _checked_value(key.lower(), value)

    def __repr__(self) -> str:
        return "StorageSettings(...)"

    def for_polars(self) -> dict[str, Any]:
        """The keywords for one of Polars' scans or sinks."""
        # Polars' default provider has sources of credentials that obstore lacks. With it, a job
        # could list a folder as one user and read it as another.
        return {"storage_options": dict(self._values) or None, "credential_provider": None}

    def for_obstore(self) -> dict[str, Any]:
        """The keywords for `obstore.store.from_url`."""
        store = {}
        client = {"allow_http": "true"}  # as in Polars: an http:// endpoint needs no second option
        for key, value in self._values.items():
            bare_key = _PROVIDER_PREFIX.sub("", key)
            if _HTTP_CLIENT_KEY.fullmatch(bare_key):
                client[bare_key] = value
            elif not _POLARS_KEY.fullmatch(key):
                store[key] = value
        retries = {}
        if "max_retries" in self._values:
            retries["max_retries"] = self._values["max_retries"]
        if "retry_timeout_ms" in self._values:
            retries["retry_timeout"] = timedelta(milliseconds=self._values["retry_timeout_ms"])
        return {"config": store, "client_options": client, "retry_config": retries}


def check_s3_environment() -> None:
    """Refuse an endpoint with no scheme in the environment, since the client would crash on it."""
    for name in ("AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        if name in os.environ and not _HTTP_URL.fullmatch(os.environ[name]):
            raise PrevalenceError(f"the variable {name} must start with https:// or http://")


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
    is_endpoint = _ENDPOINT_KEY.fullmatch(_PROVIDER_PREFIX.sub("", key))
    if is_endpoint and not _HTTP_URL.fullmatch(text):
        raise OptionError(f"the storage option {key!r} must start with https:// or http://")
    return text
