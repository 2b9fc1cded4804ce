"""Whole commands, timed as a user would run them."""

import mmap
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

PLANUM = str(Path(sys.executable).with_name("planum"))


def timed(*command):
    """Wall-clock seconds, and the peak resident memory in MB, of a command that must succeed.

    Memory is summed over the command and its workers, five times a second. The system's own peak
    would leave out the workers, and start from the peak of this process.
    """
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as printed:
        process = subprocess.Popen(list(map(str, command)), stdout=printed, stderr=printed)
        while process.poll() is None:
            peak = max(peak, _resident_mb(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - start
        if process.returncode:
            printed.seek(0)
            raise RuntimeError(printed.read())
    return seconds, peak


def _resident_mb(pid):
    """Of a process and its descendants, from Linux's /proc. Elsewhere it is 0."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        lists = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:  # It has just ended.
        return 0
    return pages * mmap.PAGESIZE / 1e6 + sum(map(_resident_mb, " ".join(lists).split()))
