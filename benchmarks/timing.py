"""Time a fresh process."""

import compileall
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROCAUDIT_COMMAND = [sys.executable, "-m", "rocaudit"]

# pip compiles what it installs, the peers included. A checkout is compiled only where Python may write to it.
compileall.compile_dir(Path(__file__).parents[1] / "pipeline", quiet=1)


class Timing(NamedTuple):
    seconds: float
    peak_gb: float
    stdout: str


def time_process(command):
    """Run `command`, and return its wall time, peak memory and standard output."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"failed: {command}")
    return Timing(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, stdout)


def time_alternately(commands, repeats, measure=time_process):
    """Return the fastest timing of each of `commands`. They alternate, so that load on the machine affects them
    equally.
    """
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(repeats)]
    return {name: min(timings[name] for timings in rounds) for name in commands}


def format_flags(options):
    """Return the command-line flags for the keyword arguments `options`."""
    flags = []
    for name, values in options.items():
        flag_name = name.replace("_", "-")
        if isinstance(values, bool):
            flags.append(f"--{flag_name}" if values else f"--no-{flag_name}")
        else:
            flags += [f"--{flag_name}={value}" for value in (values if isinstance(values, list) else [values])]
    return flags
