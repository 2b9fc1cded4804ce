"""The training loop of an inverter. It resumes after any epoch, and runs under DDP."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.loggers import Logger
from torch import Tensor
from torch.utils.data import DataLoader

from planum.core.errors import PlanumError
from planum.inversion.examples import Examples
from planum.inversion.inverter import SpeechInverter
from planum.inversion.muon import Muon
from planum.inversion.spectrum_loss import SpectrumLoss
from planum.nn.precision import has_bfloat16
from planum.training.trainers import Trainers

_OPTIMISERS: dict[str, Any] = {"adamw": partial(torch.optim.AdamW, fused=True), "muon": Muon}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast to train. An epoch draws as much speech as the training set holds.

    Parameters
    ----------
    epochs
        How many there are. Training does not stop early.
    batch_size, stretch_s
        The stretches of speech in one step, and the length of each in seconds.
    learning_rate, weight_decay
        The optimiser's step size, and how strongly it pulls the weights towards zero.
    optimiser
        "adamw" or "muon".
    """

    epochs: int = 20
    batch_size: int = 16
    stretch_s: float = 2.0
    learning_rate: float = 0.003
    weight_decay: float = 0.05
    optimiser: str = "adamw"

    def __post_init__(self) -> None:
        positive = min(self.epochs, self.batch_size, self.learning_rate) > 0
        if not (positive and self.weight_decay >= 0 and 0.5 <= self.stretch_s <= 30):
            raise PlanumError(
                f"The schedule is {self}. Expected epochs, batch_size and learning_rate above 0, "
                "a weight_decay of 0 or more, and a stretch_s from 0.5 to 30."
            )
        if self.batch_size > 1024:
            raise PlanumError(f"schedule.batch_size is {self.batch_size}. The most is 1,024.")
        if self.optimiser not in _OPTIMISERS:
            raise PlanumError(f"schedule.optimiser is {self.optimiser!r}. Use adamw or muon.")


def fit(
    inverter: SpeechInverter,
    examples: Examples,
    schedule: Schedule,
    spectrum_loss: SpectrumLoss,
    trainers: Trainers,
    seed: int,
    checkpoint: Path,
    logger: Logger | bool = False,
) -> None:
    """Train ``inverter.network`` in place, going on from ``checkpoint`` if that exists."""
    network = inverter.network.train()
    training = _Training(network, examples, schedule, spectrum_loss, seed, checkpoint)
    n_batches = math.ceil(examples.n_frames / (100 * schedule.stretch_s * schedule.batch_size))
    numbers: Any = range(n_batches)
    trainers.make(schedule.epochs, distributed=True, logger=logger).fit(
        training,
        DataLoader(numbers, batch_size=None),
        ckpt_path=checkpoint if checkpoint.exists() else None,
        weights_only=True,
    )
    inverter.eval()


def track_loss(predicted: Tensor, targets: Tensor) -> Tensor:
    """Squared error over (batch, frame, channel), where the targets are not NaN.

    A stretch's mean error counts for little: it is mostly where the sensors were glued.
    """
    known = targets.isfinite()
    errors = (predicted - targets.nan_to_num()) * known
    offsets = errors.sum(1, keepdim=True) / known.sum(1, keepdim=True).clamp(min=1)
    return ((errors - 0.7 * offsets) * known).square().sum() / known.sum().clamp(min=1)


class _Training(LightningModule):
    def __init__(
        self,
        network: torch.nn.Module,
        examples: Examples,
        schedule: Schedule,
        spectrum_loss: SpectrumLoss,
        seed: int,
        checkpoint: Path,
    ) -> None:
        super().__init__()
        self.network, self.examples, self.schedule = network, examples, schedule
        self.spectrum_loss, self.seed, self.checkpoint = spectrum_loss, seed, checkpoint

    def on_before_batch_transfer(self, number: int, dataloader_idx: int) -> list[Tensor]:
        # A batch and its dropout follow from its number, so a resumed run equals an unbroken one.
        rng = np.random.default_rng([self.seed, self.current_epoch, number])
        torch.manual_seed(rng.integers(2**63))
        if self.spectrum_loss.is_on:
            n_frames = round(100 * self.spectrum_loss.pair_s)
            return self.examples.draw_pairs(rng, self.spectrum_loss.pairs, n_frames)
        n_frames = round(100 * self.schedule.stretch_s)
        return self.examples.draw(rng, self.schedule.batch_size, n_frames)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, has_bfloat16(self.device.type)):
            return self.network(features).float()

    def training_step(self, batch: list[Tensor], index: int) -> Tensor:
        features, targets = batch[0].mT, batch[1]
        tracks = self(features)
        loss = track_loss(tracks.mT, targets)
        self._log("train_loss", loss)
        if self.spectrum_loss.is_on:
            shift = self.spectrum_loss(tracks, self.global_step)
            if self.spectrum_loss.tempo:
                clean = features.chunk(2)[1], tracks.chunk(2)[1]
                shift = shift + self.spectrum_loss.of_tempo(self, *clean, self.global_step)
            self._log("spectrum_loss", shift)
            loss = loss + shift
        return loss

    def _log(self, name: str, loss: Tensor) -> None:
        self.log(name, loss, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.spectrum_loss.is_on:  # The log of a tiny eigenvalue can have a huge gradient.
            torch.nn.utils.clip_grad_norm_(self.parameters(), 1.0)

    def on_train_epoch_end(self) -> None:
        if not math.isfinite(self.trainer.callback_metrics.get("train_loss", 0)):
            raise PlanumError("The inverter's loss is not finite. Lower schedule.learning_rate.")
        self.trainer.save_checkpoint(self.checkpoint, weights_only=False)

    def configure_optimizers(self) -> Any:
        rate, decay = self.schedule.learning_rate, self.schedule.weight_decay
        optimiser = _OPTIMISERS[self.schedule.optimiser](
            self.parameters(), rate, weight_decay=decay
        )
        n_steps = self.trainer.estimated_stepping_batches
        ramp = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (0.05 * n_steps + 1), 1 - step / n_steps)
        )
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": ramp, "interval": "step"}}
