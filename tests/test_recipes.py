"""The scheduler configurations in docs/scheduling.md."""

import ast
import datetime
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jinja2
import pytest

from rocaudit.cli.parser import parse_command_line
from tests.support.frames import ROOT

SCHEDULING_PAGE = (ROOT / "docs" / "scheduling.md").read_text()


@pytest.mark.parametrize(
    ("logical_date", "expected"), [(datetime.datetime(2026, 1, 5), "2026-01-05"), (None, "2026-03-01")]
)
def test_airflow_command_sets_as_of_with_or_without_a_logical_date(logical_date, expected):
    (dag,) = re.findall(r"```py\n(.*?)```", SCHEDULING_PAGE, re.DOTALL)
    (command,) = [node.value.value for node in ast.walk(ast.parse(dag)) if getattr(node, "arg", "") == "bash_command"]
    dag_run = SimpleNamespace(logical_date=logical_date, run_after=datetime.datetime(2026, 3, 1))
    command_line = jinja2.Template(command, undefined=jinja2.StrictUndefined).render(dag_run=dag_run)
    assert parse_command_line(shlex.split(command_line)[1:]).options["as_of"] == expected


def test_systemd_units_are_valid_and_spill_to_disk():
    service, timer = re.findall(r"```ini\n(.*?)```", SCHEDULING_PAGE, re.DOTALL)
    (cache_directory,) = re.findall(r"CacheDirectory=(.*)", service)
    assert f"TMPDIR=%C/{cache_directory} " in service
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    Path("rocaudit.service").write_text(service.replace("/srv/pd/.venv/bin/rocaudit", sys.executable))
    Path("rocaudit.timer").write_text(timer)
    command = ["systemd-analyze", "verify", "./rocaudit.service", "./rocaudit.timer"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "rocaudit." not in result.stderr, result.stderr
