"""How a command shows its progress, and how it ends on a fault or a signal."""

import errno
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

from planum.core.errors import PlanumError


class _Terminated(BaseException):
    """To SIGTERM what `KeyboardInterrupt` is to Ctrl-C."""


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show progress on the terminal, and end on a user's fault with one message."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors != "backslashreplace":
        sys.stdout.reconfigure(errors="backslashreplace")  # As stderr has it already.
    log = logging.getLogger("planum")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        with _sigterm_raised():
            yield
    except PlanumError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        _stopped(signal.SIGINT)
    except _Terminated:
        _stopped(signal.SIGTERM)
    except MemoryError:
        sys.exit("Error: the memory is full. Lower workers.jobs, and the same command resumes.")
    except BrokenPipeError:  # Whatever read the output, such as head, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            sys.exit(
                "Error: the disk is full. Free some space, or move output_dir or cache_dir. "
                "The same command then resumes."
            )
        if error.filename is None:
            raise
        sys.exit(f"Error: {error.filename}: {os.strerror(error.errno or 0)}.")


def _stopped(number: int) -> NoReturn:
    print("\nStopped. The same command resumes where this run left off.", file=sys.stderr)
    sys.exit(128 + number)


@contextmanager
def _sigterm_raised() -> Iterator[None]:
    """A launcher's own handler stays, as submitit's must for a job to be queued again."""

    def terminate(number: int, frame: FrameType | None) -> None:
        raise _Terminated

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
