"""Where a command writes. By default that follows from its settings, so that it can resume."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from planum.core.errors import PlanumError
from planum.core.spec import fingerprint

#: They change where and how fast a run goes, and not its result.
_INCIDENTAL = ("workers", "cache_dir", "hydra/launcher", "hydra.launcher")
#: With a job's number, marks that job as done while its sweep is not.
_DONE = ".planum-done-"


def in_output_dir(
    config: DictConfig, work: Callable[[Path], Any], prefix: str = ""
) -> tuple[Any, Path]:
    """Do ``work`` in the job's folder, and return what it returns, and the folder.

    In a sweep that was stopped, a job that had finished is not done again, and returns None.
    """
    from planum.io.ledger import Occupied

    hydra, job = HydraConfig.get(), Path()
    if hydra.mode is RunMode.MULTIRUN:
        top, job = Path(hydra.sweep.dir), Path(str(hydra.sweep.subdir))
        work = _once(work, top / f"{_DONE}{hydra.job.num}")
    elif config.output_dir is not None:
        top = Path(config.output_dir).expanduser()
    else:
        settings = OmegaConf.masked_copy(config, [str(k) for k in config if k not in _INCIDENTAL])
        digest = fingerprint(OmegaConf.to_container(settings))
        top = Path("outputs", f"{prefix}{config.name}-{digest[:6]}")
    number = 1
    while True:
        folder = (top if number == 1 else Path(f"{top}-{number}")) / job
        try:
            return work(folder), folder
        except Occupied:  # Without an output_dir: the same settings, on data that has changed.
            if config.output_dir is not None:
                raise
            number += 1


@contextmanager
def sweep_folder(command: str, arguments: list[str]) -> Iterator[None]:
    """Name the folder that Hydra uses if these arguments make a sweep."""
    typed = dict(word.lstrip("+").partition("=")[::2] for word in arguments)
    if typed.get("output_dir", "null") != "null":
        folder = Path(typed["output_dir"].strip("'\"")).expanduser()
    else:
        shaping = [word for word in arguments if not word.lstrip("+").startswith(_INCIDENTAL)]
        folder = Path("outputs", f"sweep-{fingerprint(command, shaping)[:6]}")
    record = folder / "multirun.yaml"  # Hydra writes it without asking.
    sweep = {"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments)
    if sweep and record.is_file() and b"_target_: planum." not in record.read_bytes():
        raise PlanumError(
            f"{record} is not from a sweep of planum's, and would be replaced. "
            "Choose another output_dir."
        )
    os.environ["PLANUM_SWEEP_DIR"] = str(folder)
    yield
    for mark in folder.glob(f"{_DONE}*"):
        mark.unlink()


def _once(work: Callable[[Path], Any], mark: Path) -> Callable[[Path], Any]:
    from planum.storage.outputs import unless_finished

    def resume(folder: Path) -> Any:
        if mark.exists():
            with unless_finished():
                return work(folder)
            return None
        result = work(folder)
        mark.touch()
        return result

    return resume
