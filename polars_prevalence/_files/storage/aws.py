"""The credentials, region and endpoint for S3, as the AWS SDK resolves them.

Left alone, Polars and obstore each search the environment in a way of their own. Polars also takes
a session token or a region from any profile that has one. So both are told all three.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from polars_prevalence._errors import require
from polars_prevalence._files.storage.request_errors import GIVE_CREDENTIALS, StorageError

# The storage options that are resolved here, under each of their spellings less any "aws_".
_SETTING_OF_OPTION = {
    **dict.fromkeys(("endpoint", "endpoint_url", "endpoint_url_s3"), "endpoint"),
    **dict.fromkeys(("token", "session_token"), "session_token"),
    **{name: name for name in ("access_key_id", "secret_access_key", "profile")},
    **{name: name for name in ("region", "default_region", "skip_signature")},
}
_KEYS = ("access_key_id", "secret_access_key", "session_token")
# The SDK renews temporary credentials at least this long before they expire.
_VALID_FOR = timedelta(minutes=10)
_FITS_IN_A_HEADER = re.compile(r"[ -~]*")
HTTP_URL = re.compile(r"https?://[!-~]+")


class AwsAccess:
    """How one job reaches S3. The storage options come first, and then the SDK's own sources."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._given: dict[str, str] = {}
        self.options: dict[str, Any] = {}
        """The storage options for both clients: the region and the endpoint, but no keys."""
        for key, value in options.items():
            setting = _SETTING_OF_OPTION.get(key.removeprefix("aws_"))
            if setting is None:
                self.options[key] = value
            elif value:
                self._given[setting] = value
        unsigned = self._given.get("skip_signature") or os.environ.get("AWS_SKIP_SIGNATURE", "no")
        self.options["aws_skip_signature"] = unsigned
        self.is_anonymous = unsigned.lower() in ("true", "1", "on", "yes", "y")

        with _restating_sdk_errors():
            self.options["aws_region"] = _checked("region", self._region())
            endpoint = self._given.get("endpoint") or self._configured_endpoint()
        if endpoint:
            # This is the one spelling that outranks every variable of the environment.
            self.options["aws_endpoint_url_s3"] = endpoint
        if not self.is_anonymous:
            self.keys()  # so that a failure is worded here, and not inside a client

    def __getstate__(self) -> dict[str, Any]:
        """Leave the SDK's session out of a serialized query. It is opened again where that runs."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    @cached_property
    def _session(self) -> Any:
        return require("botocore.session", "cloud").Session(profile=self._given.get("profile"))

    def _region(self) -> str:
        return str(
            self._given.get("region")
            or self._given.get("default_region")
            or os.environ.get("AWS_REGION")  # which the SDK for Python alone does not read
            or self._session.get_config_variable("region")
            or "us-east-1"
        )

    def _configured_endpoint(self) -> str | None:
        """The endpoint that the environment or the profile names, or None for Amazon's own."""
        for name in ("AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            if name in os.environ and not HTTP_URL.fullmatch(os.environ[name]):
                raise StorageError(f"the variable {name} must start with https:// or http://")
        sdk = require("botocore", "cloud")

        def endpoint(*, amazons: bool) -> str:
            config = require("botocore.config", "cloud").Config(
                signature_version=sdk.UNSIGNED, ignore_configured_endpoint_urls=amazons
            )
            client = self._session.create_client("s3", self.options["aws_region"], config=config)
            return str(client.meta.endpoint_url)

        configured = endpoint(amazons=False)
        if configured != endpoint(amazons=True):
            return configured
        return os.environ.get("AWS_ENDPOINT")  # a name that only the two clients know

    def keys(self) -> dict[str, str]:
        """The access key, its secret and any session token. All come from one source."""
        keys = {name: self._given[name] for name in _KEYS if name in self._given}
        if not keys:
            with _restating_sdk_errors():
                found = self._session.get_credentials()
                if found is None:
                    raise StorageError(f"no credentials were found: give them {GIVE_CREDENTIALS}")
                current = found.get_frozen_credentials()
            values = (current.access_key, current.secret_key, current.token)
            keys = {name: value for name, value in zip(_KEYS, values, strict=True) if value}
        for name in _KEYS[:2]:
            if name not in keys:
                raise StorageError(
                    f"the credentials lack 'aws_{name}': give every key in `storage_options=`, "
                    "or none"
                )
        return {name: _checked(name, value) for name, value in keys.items()}

    def keys_for_polars(self) -> tuple[dict[str, str], int]:
        """`keys`, as Polars' credential function gives them."""
        keys = {f"aws_{name}": value for name, value in self.keys().items()}
        return keys, int((datetime.now(UTC) + _VALID_FOR).timestamp())

    def keys_for_obstore(self) -> dict[str, Any]:
        """`keys`, as obstore's credential function gives them."""
        keys = self.keys()
        token = keys.pop("session_token", None)
        return {**keys, "token": token, "expires_at": datetime.now(UTC) + _VALID_FOR}


def _checked(name: str, value: str) -> str:
    """A value that goes into a request's header, where the clients crash on an odd character."""
    value = value.strip()
    if not _FITS_IN_A_HEADER.fullmatch(value):
        raise StorageError(
            f"'aws_{name}' has a line break or another odd character in it: copy it again"
        )
    return value


@contextmanager
def _restating_sdk_errors() -> Iterator[None]:
    """Word the SDK's errors in one line. Some quote a secret, so most are only named."""
    errors = require("botocore.exceptions", "cloud")
    try:
        yield
    except StorageError:
        raise
    except (errors.ProfileNotFound, errors.PartialCredentialsError) as error:
        raise StorageError(f"{error}: check the AWS variables and profile") from None
    except (errors.SSOError, errors.TokenRetrievalError):
        raise StorageError("the single sign-on session has ended: run aws sso login") from None
    except (errors.BotoCoreError, errors.ClientError, ValueError, OSError, RuntimeError) as error:
        raise StorageError(
            f"the AWS SDK could not resolve its settings ({type(error).__name__}): "
            "check the AWS variables and profile"
        ) from None
