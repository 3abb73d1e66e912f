"""Real PostgreSQL, MariaDB and Spark servers on loopback, for the tests marked `services` and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl

PASSWORD = "s3cret-pw"


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(port, server, log_path):
    """Wait until `server` listens on `port`. Raise RuntimeError with its log if it exits or times out."""
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RuntimeError(f"The server did not start:\n{log_path.read_text()}")


@contextmanager
def start_postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    bin_directory = Path(initdb).resolve().parent
    port = find_free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)
        Path(directory, "password").write_text(PASSWORD)

        def run_tool(name, *arguments):
            command = [bin_directory / name, "-D", "data", *arguments]
            subprocess.run(command, cwd=directory, user=user, check=True, stdout=subprocess.DEVNULL)

        run_tool(
            "initdb", "-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N"
        )
        run_tool("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {directory} -F", "-w", "start")
        try:
            yield f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run_tool("pg_ctl", "-m", "immediate", "stop")


def load_postgres(url, table, frame):
    """Copy a polars frame into a new table."""
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest(table, frame.to_arrow(compat_level=pl.CompatLevel.oldest()))
        cursor.execute(f"VACUUM ANALYZE {table}")


@contextmanager
def start_mariadb():
    """Yield the `mysql+pymysql://` URL of an empty database, for a user with all privileges."""
    port = find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        options = ["--no-defaults", f"--datadir={directory}/data", "--innodb-log-file-size=8M"]
        if os.geteuid() == 0:
            options.append("--user=root")
        subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
        setup = Path(directory, "setup.sql")
        setup.write_text(
            "CREATE DATABASE book CHARACTER SET utf8mb4;\n"
            f"GRANT ALL ON *.* TO tester@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        )
        log_path = Path(directory, "log")
        options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={directory}/socket", "--skip-name-resolve"]
        options += [f"--init-file={setup}", f"--log-error={log_path}"]
        with subprocess.Popen([shutil.which("mariadbd") or "/usr/sbin/mariadbd", *options]) as server:
            try:
                wait_for_port(port, server, log_path)
                yield f"mysql+pymysql://tester:{PASSWORD}@127.0.0.1:{port}/book"
            finally:
                server.kill()


# Every query compiles new classes and runs once, so the optimizing compiler costs more time than it saves.
_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m -XX:+UseSerialGC"


def _build_spark_environment():
    import pyspark

    return {
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }


def _build_spark_options(directory, partitions):
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": str(partitions),
        "spark.sql.warehouse.dir": directory,
        "spark.driver.extraJavaOptions": _JVM_OPTIONS,
        "spark.executor.extraJavaOptions": _JVM_OPTIONS,
    }


@contextmanager
def start_spark_cluster(megabytes=1024, partitions=2):
    """Yield a session with two executors, each in its own process."""
    from pyspark.sql import SparkSession

    os.environ.update(_build_spark_environment())
    with tempfile.TemporaryDirectory() as directory:
        options = _build_spark_options(directory, partitions) | {"spark.executor.memory": f"{megabytes}m"}
        session = SparkSession.builder.master(f"local-cluster[2,1,{megabytes}]").config(map=options).getOrCreate()
        try:
            yield session
        finally:
            session.stop()


@contextmanager
def start_spark_connect_server():
    """Yield an `sc://` URI. A process that already has a Spark session cannot use it, so run rocaudit in a
    subprocess.
    """
    port = find_free_port()
    environment = os.environ | _build_spark_environment()
    with tempfile.TemporaryDirectory() as directory:
        options = _build_spark_options(directory, partitions=1)
        options |= {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": port}
        command = [f"{environment['SPARK_HOME']}/bin/spark-submit", "--master", "local[1]"]
        command += [f"--conf={name}={value}" for name, value in options.items()]
        command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
        log_path = Path(directory, "log")
        with (
            log_path.open("w") as output,
            subprocess.Popen(command, cwd=directory, env=environment, stdout=output, stderr=output) as server,
        ):
            try:
                wait_for_port(port, server, log_path)
                yield f"sc://127.0.0.1:{port}"
            finally:
                server.kill()
