"""Fresh Lightning Trainers, all set up alike."""

import copy
import inspect
import logging
import signal
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint, ModelSummary, ProgressBar
from pytorch_lightning.loggers.logger import DummyLogger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from planum.core.errors import PlanumError, unknown_setting
from planum.core.workers import Cluster, Workers

# Lightning would repeat its banner and its tips for each of a run's hundreds of fits.
for _package in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_package).setLevel(logging.WARNING)
warnings.filterwarnings(
    "ignore", ".*(does not have many workers|LeafSpec|across ranks is zero|in eval mode).*"
)

#: Each is off, unless a callback of its kind is given.
_SWITCHES = {
    "enable_checkpointing": Checkpoint,
    "enable_model_summary": ModelSummary,
    "enable_progress_bar": ProgressBar,
}


class _Trainer(Trainer):
    """Passes signals on. Lightning would exit with 1 on Ctrl-C, and with 0 on SIGTERM."""

    def fit(self, *arguments: Any, **named: Any) -> None:
        on_ctrl_c = signal.getsignal(signal.SIGINT)
        try:
            super().fit(*arguments, **named)
        except SIGTERMException:
            pass
        except SystemExit as ending:
            if isinstance(ending.__context__, KeyboardInterrupt):
                signal.signal(signal.SIGINT, on_ctrl_c)  # Lightning may leave it ignored.
                raise KeyboardInterrupt from None
            raise
        if self.received_sigterm:
            signal.raise_signal(signal.SIGTERM)
            raise SystemExit(128 + signal.SIGTERM)  # Half a fit must never be scored.


class Trainers:
    """Makes a Trainer per fit, because a used one silently trains nothing.

    Parameters
    ----------
    accelerator
        "cpu" or "cuda".
    **arguments
        Any others of Lightning's Trainer. Each fit gets its own copy of the ``callbacks``.
        ``max_epochs`` caps every network's epochs. ``devices`` and ``strategy`` serve a single
        long fit, as of an inverter; a fold always trains on one device.
    """

    def __init__(self, accelerator: str = "cpu", **arguments: Any) -> None:
        known = inspect.signature(Trainer).parameters
        for name in arguments.keys() - known.keys():
            raise unknown_setting(name, "trainer.", known)
        self.accelerator = {"gpu": "cuda"}.get(accelerator, accelerator)
        if accelerator == "auto":
            self.accelerator = "cuda" if torch.cuda.is_available() else "cpu"
        self.arguments, self.card = arguments, 0

    def on_card(self, number: int) -> "Trainers":
        """A copy whose folds train on this card, counting round the machine's cards."""
        trainers = copy.copy(self)
        trainers.card = number
        return trainers

    def local_device(self, workers: Workers | None = None) -> str:
        """For work in this process. A cluster's login node needs no card of its own."""
        if self.accelerator != "cuda" or torch.cuda.is_available():
            return self.accelerator
        if isinstance(workers, Cluster):
            return "cpu"
        raise PlanumError("trainer=gpu needs a CUDA card, and torch finds none. Use trainer=cpu.")

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        """Its settings, for the run's record."""
        return {"accelerator": self.accelerator, **self.arguments}

    def make(
        self,
        epochs: int,
        callbacks: Sequence[Callback] = (),
        *,
        distributed: bool = False,
        **defaults: Any,
    ) -> Trainer:
        """A quiet Trainer. The user's arguments win over these ``defaults``."""
        given = dict(self.arguments)
        own = copy.deepcopy(given.pop("callbacks", None)) or []
        own = [own] if isinstance(own, Callback) else own
        every = [*(own.values() if isinstance(own, Mapping) else own), *callbacks]
        most = given.pop("max_epochs", None)
        arguments = {
            **{name: any(isinstance(c, kind) for c in every) for name, kind in _SWITCHES.items()},
            # Inside a SLURM job, Lightning would take the job's tasks and signals for its own.
            "plugins": [LightningEnvironment()],
            "logger": False,
            "log_every_n_steps": 1,
            "num_sanity_val_steps": 0,
            **defaults,
            **given,
            "max_epochs": epochs if most is None or most < 0 else min(epochs, most),
        }
        if own and arguments["logger"] is False and "logger" not in given:
            arguments["logger"] = DummyLogger()  # Some callbacks refuse to run without one.
        if not distributed or arguments.get("devices", 1) == 1:
            arguments |= {"devices": self._one_device(), "strategy": "auto"}
        elif arguments.get("strategy", "auto") in ("auto", "ddp"):
            # Plain "ddp" would run the whole command again, with its reading, folds and outputs.
            arguments["strategy"] = "ddp_spawn"
        try:
            return _Trainer(accelerator=self.local_device(), callbacks=every, **arguments)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise PlanumError(f"A trainer setting is wrong: {error}") from error

    def _one_device(self) -> int | list[int]:
        return [self.card % torch.cuda.device_count()] if self.local_device() == "cuda" else 1
