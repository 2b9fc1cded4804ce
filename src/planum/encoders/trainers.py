"""Fresh Lightning Trainers, all set up alike."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment

from planum.core.errors import PlanumError

# Lightning would repeat its banner and its tips for each of a run's hundreds of fits.
for _package in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_package).setLevel(logging.WARNING)
warnings.filterwarnings(
    "ignore", ".*(does not have many workers|returned `None`|LeafSpec|across ranks is zero).*"
)


@dataclass(frozen=True)
class Trainers:
    """Makes a Trainer per fit, because a used one silently trains nothing.

    Parameters
    ----------
    accelerator
        "cpu" or "cuda".
    devices, strategy
        For a single long fit, as of an inverter. A fold always trains on one device.
    max_epochs
        Caps every network's epochs, for a quick trial.
    logger
        Receives the training curves.
    """

    accelerator: str = "cpu"
    devices: int = 1
    strategy: str = "auto"
    max_epochs: int | None = None
    logger: Logger | None = None

    def __post_init__(self) -> None:
        if self.accelerator == "cuda" and not torch.cuda.is_available():
            raise PlanumError(
                "trainer=gpu needs a CUDA card, and torch finds none. Use trainer=cpu."
            )

    def make(
        self, epochs: int, callbacks: Sequence[Callback] = (), *, distributed: bool = False
    ) -> Trainer:
        """A quiet Trainer that writes no checkpoint unless a callback does."""
        return Trainer(
            accelerator=self.accelerator,
            devices=self.devices if distributed else 1,
            strategy=self.strategy if distributed else "auto",
            max_epochs=epochs if self.max_epochs is None else min(epochs, self.max_epochs),
            callbacks=list(callbacks),
            # Inside a SLURM job, Lightning would take the job's tasks and signals for its own.
            plugins=[LightningEnvironment()],
            logger=self.logger or False,
            log_every_n_steps=1,
            num_sanity_val_steps=0,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
