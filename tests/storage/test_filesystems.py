"""A URI resolves to the right filesystem, and must not contain credentials."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rocaudit import InputError, RunError
from rocaudit.runtime.redaction import redact_secrets
from rocaudit.storage.filesystems import is_object_store, resolve_location, translate_store_errors
from tests.support import object_store


@pytest.mark.parametrize("uri", ["file:///data/a%20b.csv", "file://localhost/data/a b.csv", "/data/a b.csv"])
def test_file_uri_resolves_to_a_local_path(uri):
    filesystem, path = resolve_location(uri)
    assert (filesystem.type_name, path) == ("local", "/data/a b.csv")
    assert not is_object_store(uri)


@pytest.mark.services
@pytest.mark.parametrize("uri", ["s3://me:hunter2@lake/a", "s3://me:hun/ter2@lake/a", "s3://lake/a?X-Sig=hunter2"])
def test_uri_with_a_secret_is_rejected_without_echoing_it(s3, uri):
    with pytest.raises(InputError, match="AWS_ACCESS_KEY_ID") as error_info:
        resolve_location(uri)
    assert "ter2" not in str(error_info.value)


@pytest.mark.services
def test_endpoint_and_credentials_are_read_from_the_environment(s3, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    filesystem, path = resolve_location(f"{s3}/note")
    with filesystem.open_output_stream(path) as stream:
        stream.write(b"kept")
    assert filesystem.open_input_file(path).read() == b"kept"

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(RunError, match="your keys"), translate_store_errors(s3):
        resolve_location(s3).filesystem.open_input_file(path)


@pytest.mark.services
def test_access_key_in_a_store_error_is_redacted(s3):
    with (
        pytest.raises(RunError, match=r"unknown key \$\{AWS_ACCESS_KEY_ID\}"),
        redact_secrets(),
        translate_store_errors(s3),
    ):
        resolve_location(s3)
        raise OSError(f"unknown key {object_store.ACCESS_KEY}")


@pytest.mark.parametrize(
    ("token", "key", "expected"),
    [("sv=1&sig=x", "", "?sv=1&sig=x"), ("?sv=1&sig=x", "", "?sv=1&sig=x"), ("sig=x", "a2V5", None)],
)
def test_azure_sas_token_is_passed_as_a_query_string(monkeypatch, token, key, expected):
    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", token)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", key)
    filesystem, path = resolve_location("abfss://lake@account.dfs.core.windows.net/scores")  # sends no request
    _, (options,) = filesystem.__reduce__()
    assert (options["account_name"], options["sas_token"] or None, path) == ("account", expected, "lake/scores")


class UnavailableHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(503)


@pytest.mark.services
def test_gcs_without_credentials_fails_within_seconds(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), UnavailableHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        # A complete environment: no credentials or proxy, and both the store and the metadata server on loopback.
        environment = {
            "HOME": str(tmp_path),
            "GCE_METADATA_ROOT": host,
            "CLOUD_STORAGE_EMULATOR_ENDPOINT": f"http://{host}",
        }
        command = [sys.executable, "-m", "rocaudit", "auc", "gs://lake/scores", "--label", "y", "--score", "s"]
        try:
            process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
        finally:
            server.shutdown()
    assert (process.returncode, "the store failed" in process.stderr) == (1, True)
