"""Restate a failed request to object storage in one line that holds no secret.

Polars and obstore both pass on the text of the Rust library ``object_store``. That text has the
request's URL and the server's whole answer, either of which may contain a key or a token. So only
the host, the HTTP status and the server's error code are taken from it.
"""

from __future__ import annotations

import re
from urllib.parse import unquote, urlsplit

from polars_prevalence._errors import PrevalenceError

_FROM_OBJECT_STORE = re.compile(
    r"Error performing ([A-Z]+ |\w+( \w+)? request)|Generic (S3|GCS|MicrosoftAzure|Config) error"
    r"|object-store error|object with invalid path|External AWS credential provider"
)
# In place of a URL that has a signature in it, the library may print the word REDACTED.
_REQUEST = re.compile(r"Error performing (?P<method>[A-Z]+) (?P<url>\S+)")
_STATUS = re.compile(r"status code: (\d{3})")
_ERROR_CODE = re.compile(r"(?:<Code>|\(code: )([A-Za-z.]{1,60})(?:</Code>|\))")
_INVALID_KEY = re.compile(r'object with invalid path: .*?Path "([ -~]{1,300}?)"')
_CHECKSUM = re.compile(r"<Message>[^<]*(checksum|crc64)", re.IGNORECASE)
_UNKNOWN_KEY = re.compile(r"Configuration key: '(\w{1,60})' is not valid")

# Without credentials, a client asks the machine's metadata service for some, at these hosts.
_METADATA_HOSTS = ("169.254.", "metadata.google.internal")
GIVE_CREDENTIALS = "in `storage_options=` or the environment"
REFUSED = "access was refused"


class StorageError(PrevalenceError):
    """A request to object storage failed."""


def is_request_error(error: BaseException) -> bool:
    """Whether this is Polars' or obstore's report that object storage failed."""
    return not isinstance(error, PrevalenceError) and bool(_FROM_OBJECT_STORE.search(str(error)))


def requested_path(error: BaseException) -> str:
    """The path in the URL of the request that failed, or "" if the error does not give it."""
    request = _REQUEST.search(str(error))
    return unquote(urlsplit(request["url"]).path) if request else ""


def explain(error: BaseException) -> str:
    """The cause of a failed request, and its remedy."""
    text = str(error)
    request = _REQUEST.search(text)
    host = (urlsplit(request["url"]).hostname or "") if request else ""
    status = _first_group(_STATUS, text)
    code = _first_group(_ERROR_CODE, text)
    answer = f"HTTP {status} {code}".strip() if status else code

    if "object with invalid path" in text:
        key = _first_group(_INVALID_KEY, text) or "an object in it"
        return f"the name of {key} has //, /./, /../ or a control character: rename that object"
    if "External AWS credential provider" in text:
        return "the credentials could not be renewed: sign in again, and run this again"
    if host.startswith(_METADATA_HOSTS):
        return f"no credentials were found: give them {GIVE_CREDENTIALS}"
    if code in ("NoSuchBucket", "ContainerNotFound"):
        return "the bucket does not exist: check its name, or create it"
    if status in ("401", "403") or code in ("ExpiredToken", "InvalidToken", "AccessDenied"):
        return f"{REFUSED} ({answer}): check the credentials {GIVE_CREDENTIALS}"
    if status == "404":
        return f"it was not found ({answer}): check the address"
    if "incorrectly configured region" in text or code == "AuthorizationHeaderMalformed":
        return "the bucket is in another region: give it as the storage option 'aws_region'"
    if status in ("400", "501") and _CHECKSUM.search(text):
        return (
            f"the server refused the checksum ({answer}): give one that it knows, such as "
            "'sha256', as the storage option 'aws_checksum_algorithm'"
        )
    if status:
        return (
            f"the server failed or refused the request ({answer}): run this again, or ask its owner"
        )
    server = f"the server at {host}" if host else "the server"
    if "timed out" in text or "TimedOut" in text:
        return (
            f"{server} did not answer in time: check the endpoint and the network or, "
            "if it is only slow, raise the storage option 'timeout'"
        )
    return (
        f"{server} cannot be reached, or went away: "
        "check the endpoint and the network, and run this again"
    )


def explain_bad_settings(error: BaseException) -> str:
    """Why a client could not be made from the storage options, and the remedy."""
    unknown_key = _first_group(_UNKNOWN_KEY, str(error))
    if unknown_key:
        return f"{unknown_key!r} is not a storage option for this address: check its spelling"
    return f"a setting is missing or malformed: check those {GIVE_CREDENTIALS}"


def _first_group(pattern: re.Pattern[str], text: str) -> str:
    """What the pattern captures in the text, or "" if it does not match."""
    found = pattern.search(text)
    return found[1] if found else ""
