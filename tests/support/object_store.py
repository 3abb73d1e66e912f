"""A SeaweedFS S3 server on loopback. No cloud endpoint is used."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pyarrow.fs

from tests.support.servers import find_free_port, wait_for_port

ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"
INSTALL_DIRECTORY = Path(__file__).parents[2] / ".tools" / "seaweedfs" / "bin"  # where .ci/run puts it
BUCKET = "lake"


def build_store_environment(endpoint):
    """Return the environment variables that restrict every S3 client to `endpoint`."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


@contextmanager
def start_s3_server():
    """Start the server with one bucket, and yield its endpoint."""
    weed = shutil.which("weed") or INSTALL_DIRECTORY / "weed"
    ports = {
        f"{part}.port{kind}": find_free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    with tempfile.TemporaryDirectory() as directory:
        keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "tester", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        Path(directory, "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {
            "dir": directory,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",  # so that it waits for no election
            "master.volumeSizeLimitMB": 256,
            "volume.max": 64,
            "volume.minFreeSpace": 0,
            "filer.localSocket": f"{directory}/filer.sock",
            "s3.localSocket": f"{directory}/s3.sock",
            "s3.config": f"{directory}/s3.json",
            "s3.port.iceberg": 0,
        }
        command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        log_path = Path(directory, "log")
        with (
            log_path.open("w") as output,
            subprocess.Popen(command, cwd=directory, stdout=output, stderr=output) as server,
        ):
            try:
                wait_for_port(ports["s3.port"], server, log_path)
                endpoint = f"http://127.0.0.1:{ports['s3.port']}"
                with mock.patch.dict(os.environ, build_store_environment(endpoint)):
                    _make_bucket(endpoint, log_path)
                yield endpoint
            finally:
                server.kill()


def _make_bucket(endpoint, log_path):
    """Create the bucket, with retries: the server accepts connections before it can store objects."""
    filesystem = pyarrow.fs.S3FileSystem(
        access_key=ACCESS_KEY,
        secret_key=SECRET_KEY,
        endpoint_override=endpoint,
        region="us-east-1",
        allow_bucket_creation=True,
    )
    for _ in range(120):
        try:
            filesystem.create_dir(BUCKET)
            with filesystem.open_output_stream(f"{BUCKET}/ready") as stream:
                stream.write(b"yes")
            return
        except OSError:
            time.sleep(0.5)
    raise RuntimeError(f"The S3 server did not accept writes:\n{log_path.read_text()}")
