"""The one error that users see, and ways to raise it."""

import importlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from types import ModuleType


class PlanumError(Exception):
    """A fault in a user's files or settings. The message says where, what, and the way out."""


class Unavailable(PlanumError):
    """Something that a view needs is not there. An experiment goes on without an optional view."""


class NoFiles(Unavailable):
    """The study has no file of the kind that a view reads."""


class WorkerDied(PlanumError):
    """A process that did part of the work is gone."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "A worker was killed, perhaps for lack of memory. The same command resumes, and "
            "needs less memory with a lower workers.jobs."
        )


class Problems:
    """Gathers faults, so that one pass over a study reports all of them."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        self.messages.append(message)

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Note a `PlanumError` from the block under ``place``, such as "study.csv, row 14"."""
        try:
            yield
        except PlanumError as error:
            self.add(f"{place}: {error}")

    def raise_any(self) -> None:
        messages = list(dict.fromkeys(self.messages))
        if len(messages) > 1:
            raise PlanumError("\n  - ".join([f"{len(messages)} problems:", *messages]))
        if messages:
            raise PlanumError(messages[0])


def unknown_setting(key: str, prefix: str, known: Collection[str]) -> PlanumError:
    close = get_close_matches(key, known, n=1)
    hint = (
        f"Did you mean {prefix}{close[0]}?" if close else f"There are: {', '.join(sorted(known))}."
    )
    return PlanumError(f"There is no setting {prefix}{key}. {hint}")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PlanumError(
            f'This needs {module}. In your copy of planum, run: pip install ".[{extra}]"'
        ) from error
