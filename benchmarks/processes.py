"""Whole commands, timed as a user would run them."""

import os
import subprocess
import sys
import time
from pathlib import Path

PLANUM = str(Path(sys.executable).with_name("planum"))


def timed(*command):
    """Wall-clock seconds, and the peak resident memory in MB, of a command that must succeed."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    printed = process.stdout.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(printed)
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
