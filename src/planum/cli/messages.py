"""How a command shows its progress, and how it ends on a fault."""

import errno
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from planum.core.errors import PlanumError


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show progress on the terminal, and end on a user's fault with one message."""
    log = logging.getLogger("planum")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        yield
    except PlanumError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("\nStopped. The same command resumes where this run left off.", file=sys.stderr)
        sys.exit(130)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            sys.exit(
                "Error: the disk is full. Free some space, or move output_dir or cache_dir. "
                "The same command then resumes."
            )
        if error.filename is None:
            raise
        sys.exit(f"Error: {error.filename}: {os.strerror(error.errno or 0)}.")
