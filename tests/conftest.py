import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rocaudit.cli.app import run_command_line
from rocaudit.report.pdf import NoPangoError, load_weasyprint
from tests.support import object_store, servers

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

REMOTE_ENGINES = [pytest.param(name, marks=pytest.mark.services) for name in ("database", "spark")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("pdf"):
        try:
            load_weasyprint()
        except NoPangoError:
            pytest.skip("Pango is not installed, so no PDF can be made")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def postgres():
    with servers.start_postgres() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb():
    with servers.start_mariadb() as url:
        yield url


@pytest.fixture(scope="session")
def s3_endpoint():
    with object_store.start_s3_server() as endpoint:
        yield endpoint


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    """The URI of an empty prefix on the loopback S3 server. The environment variables point at that server."""
    for name, value in object_store.build_store_environment(s3_endpoint).items():
        monkeypatch.setenv(name, value)
    return f"s3://{object_store.BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def spark():
    with servers.start_spark_cluster() as session:
        yield session


@pytest.fixture(params=["polars", "duckdb", *REMOTE_ENGINES])
def engine(request):
    return request.param


@pytest.fixture(params=["polars", "duckdb"])
def local_engine(request):
    """The engines that read files."""
    return {"engine": request.param}


@pytest.fixture
def engine_source(engine, request, tmp_path):
    """A function that loads a frame where `engine` reads it, and returns the source options."""

    def load_frame(frame, baseline=None):
        name = f"t_{uuid.uuid4().hex}"
        if engine == "database":
            url = request.getfixturevalue("postgres")
            servers.load_postgres(url, name, frame)
            baseline_options = {} if baseline is None else {"baseline_table": load_frame(baseline)["table"]}
            return {"source": url, "table": name, "engine": engine, **baseline_options}
        if engine == "spark":
            request.getfixturevalue("spark")
        frame.write_parquet(tmp_path / f"{name}.parquet")
        baseline_options = {} if baseline is None else {"baseline": load_frame(baseline)["source"]}
        return {"source": tmp_path / f"{name}.parquet", "engine": engine, **baseline_options}

    return load_frame


@pytest.fixture
def small_batches(monkeypatch):
    """Lower the size thresholds, so that a small table is split into many buckets, batches and pages."""
    from rocaudit.engines import batching
    from rocaudit.engines import factory as engines_factory
    from rocaudit.engines.memory import gathering, partitioning, table
    from rocaudit.engines.sql import engine as windows
    from rocaudit.sources.databases import spark

    monkeypatch.setattr(batching, "BATCH_ROWS", 7)
    monkeypatch.setattr(windows, "BUCKET_ROWS", 40)
    monkeypatch.setattr(engines_factory, "WINDOW_BYTES", 10**15)
    monkeypatch.setattr(gathering, "MIN_SLICE_COPY_ROWS", 1)
    monkeypatch.setattr(table, "BLOCK_ROWS", 8)
    monkeypatch.setattr(partitioning, "RANGE_ROWS", 6)
    monkeypatch.setattr(spark, "PAGE_ROWS", 64)


@dataclass
class CliResult:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    def run_cli(command_line, *extra_arguments):
        code = run_command_line([*command_line.split(), *map(str, extra_arguments)])
        return CliResult(code, *capfd.readouterr())

    return run_cli


@pytest.fixture
def write_file():
    """A function that writes a text file, in which " / " separates the lines."""

    def write_lines(text, name="scores.csv", encoding="utf-8", newline="\n"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes((text.replace(" / ", newline) + newline).encode(encoding))
        return name

    return write_lines


@pytest.fixture(scope="session")
def reference():
    if "ROCAUDIT_REFERENCE_DIR" not in os.environ:
        pytest.skip("ROCAUDIT_REFERENCE_DIR is not set to the directory of reference values")
    return Path(os.environ["ROCAUDIT_REFERENCE_DIR"])
