"""Resolve a URI to an Arrow filesystem. Credentials come from each cloud's standard variables and files."""

import datetime
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

lazy import pyarrow.fs

from rocaudit.errors import InputError, RunError
from rocaudit.runtime.redaction import redact_library_message, register_secret

_OBJECT_STORE_URI = re.compile(r"(s3[an]?|gs|gcs|az|abfss?)://([^/]*)/?(.*)", re.IGNORECASE | re.DOTALL)
_BUCKET_NAME = re.compile(r"[\w.-]+")
_AZURE_CONTAINER = re.compile(r"([\w-]+)@(\w+)\.(?:dfs|blob)\.core\.windows\.net")
_QUERY_PARAMETER = re.compile(r"\?[\w.-]+=")  # a "?" without "name=" is a glob wildcard
_FILE_URI = re.compile(r"file:(?://(?:localhost)?)?(/(?!/).*)", re.IGNORECASE | re.DOTALL)
# Arrow's default is 15 minutes, and it treats missing credentials as a transient error.
_GCS_RETRY_TIME_LIMIT = datetime.timedelta(seconds=5)
_SECRET_VARIABLES = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY", "AZURE_STORAGE_SAS_TOKEN"),
)


class Location(NamedTuple):
    filesystem: Any  # a `pyarrow.fs.FileSystem`
    path: str  # in an object store, it starts with the bucket


def is_object_store(uri: str) -> bool:
    """Return whether `uri` is in S3, Google Cloud Storage or Azure."""
    return bool(_OBJECT_STORE_URI.fullmatch(uri))


def convert_to_local_path(uri: str) -> str:
    """Return the percent-decoded path of a file:// URI. Return any other `uri` unchanged."""
    if match := _FILE_URI.fullmatch(uri):
        return unquote(match[1])
    return uri


def remove_file_scheme(uri: str) -> str:
    """Return the path of a file:// URI without decoding it. Return any other `uri` unchanged."""
    match = _FILE_URI.fullmatch(uri)
    return match[1] if match else uri


def resolve_location(uri: str) -> Location:
    """Return the filesystem and path of an object-store URI, file:// URI or local path, without reading it."""
    match = _OBJECT_STORE_URI.fullmatch(uri)
    if not match:
        return Location(pyarrow.fs.LocalFileSystem(), convert_to_local_path(uri))
    scheme, bucket, key = match[1].lower(), match[2], match[3]
    account = None
    if scheme.startswith("a") and (container := _AZURE_CONTAINER.fullmatch(bucket)):
        bucket, account = container.groups()
    if not _BUCKET_NAME.fullmatch(bucket) or _QUERY_PARAMETER.search(key):
        # Omit the URI from the message: its invalid part is probably a secret.
        raise InputError(
            f"An object-store URI must have the form {scheme}://BUCKET/PATH, without credentials or query parameters. "
            "Set those in environment variables such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
        )
    # An error response may echo the request's credentials.
    for name in _SECRET_VARIABLES:
        register_secret(os.environ.get(name, "").removeprefix("?"), f"${{{name}}}")
    with translate_store_errors(uri):
        if scheme.startswith("s3"):
            filesystem = _create_s3_filesystem(bucket)
        elif scheme.startswith("g"):
            filesystem = pyarrow.fs.GcsFileSystem(retry_time_limit=_GCS_RETRY_TIME_LIMIT)
        else:
            filesystem = _create_azure_filesystem(account)
    return Location(filesystem, f"{bucket}/{key}".rstrip("/"))


@contextmanager
def translate_store_errors(uri: str) -> Iterator[None]:
    """Convert an object store's error or timeout into a RunError that names `uri`."""
    try:
        yield
    except (OSError, pyarrow.ArrowException) as error:
        reason = redact_library_message(error).partition("\n")[0]
        raise RunError(f"{uri}: the store failed. Check its endpoint and your keys. ({reason})") from None


def get_s3_endpoint() -> str | None:
    return _read_environment_variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")


def resolve_s3_region(bucket: str) -> str:
    if region := _read_environment_variable("AWS_REGION", "AWS_DEFAULT_REGION"):
        return region
    if get_s3_endpoint():
        return "us-east-1"  # the default of S3-compatible stores; only AWS supports the region lookup
    return str(pyarrow.fs.resolve_s3_region(bucket))


def _create_s3_filesystem(bucket: str) -> Any:
    # Arrow's client ignores the endpoint environment variables.
    return pyarrow.fs.S3FileSystem(endpoint_override=get_s3_endpoint(), region=resolve_s3_region(bucket))


def _create_azure_filesystem(account: str | None) -> Any:
    account = account or _read_environment_variable("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT")
    if not account:
        raise InputError("An az:// URI needs the storage account's name. Set AZURE_STORAGE_ACCOUNT_NAME.")
    account_key = _read_environment_variable("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY")
    sas_token = _read_environment_variable("AZURE_STORAGE_SAS_TOKEN")
    if account_key or not sas_token:  # Arrow rejects both together
        return pyarrow.fs.AzureFileSystem(account, account_key=account_key)
    # Arrow appends the token to the account's URL verbatim, and Azure's tools print it without the "?".
    return pyarrow.fs.AzureFileSystem(account, sas_token=f"?{sas_token.removeprefix('?')}")


def _read_environment_variable(*names: str) -> str | None:
    """Return the first non-empty value among the environment variables `names`."""
    return next(filter(None, map(os.environ.get, names)), None)
