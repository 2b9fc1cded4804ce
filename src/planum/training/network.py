"""What every supervised network shares: the loss, the optimiser and early stopping."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping
from torch import Tensor

from planum.core.errors import PlanumError
from planum.core.inputs import Layout
from planum.core.spec import Storable
from planum.core.targets import Target
from planum.training.datamodule import StudyDataModule
from planum.training.encoder import Encoder


@dataclass(frozen=True, kw_only=True)
class Recipe(Storable):
    """How a network is trained, with AdamW.

    Parameters
    ----------
    patience
        Stop after this many epochs without a lower loss on some training groups that are set
        aside, and keep the best epoch. None trains on every group, for all the epochs.
    validation_share
        The share of each class's groups to set aside; at least one.
    epochs
        The most passes over the training examples.
    batch_size
        The most examples in one step.
    learning_rate, weight_decay
        The optimiser's step size, and how strongly it pulls the weights towards zero.
    """

    epochs: int = 40
    batch_size: int = 64
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    patience: int | None = 8
    validation_share: float = 0.2

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "patience"):
            value = getattr(self, name)
            if not (isinstance(value, int) and value > 0) and (name, value) != ("patience", None):
                raise PlanumError(f"A network's {name} is {value}. Use a whole number, 1 or more.")
        if self.learning_rate <= 0 or self.weight_decay < 0 or not 0 < self.validation_share < 1:
            raise PlanumError(
                f"A network has {self}. Expected a learning_rate above 0, a weight_decay of 0 or "
                "more, and a validation_share between 0 and 1."
            )


class Network(Encoder, LightningModule):
    """An encoder that a Trainer fits to a `StudyDataModule`. It logs train_loss and val_loss.

    A subclass gives ``forward``, from a batch of examples to ``(example, n_outputs)``. It may
    override `examples`, `calibrate`, `initialise` and `embed`.
    """

    learns_from_labels = True
    target: Target

    def __init__(self, layout: Layout, n_outputs: int, recipe: Recipe) -> None:
        super().__init__(layout, n_outputs)
        self.recipe = recipe

    def examples(self, array: np.ndarray) -> Tensor:
        """One row's array as ``(example, ...)``. Its examples share its label and its weight."""
        return torch.tensor(array, dtype=torch.float32)[None]

    def calibrate(self, examples: Tensor) -> None:
        """Fit buffers, such as a scaler, to the training examples before the first step."""

    def initialise(self, examples: Tensor, labels: Tensor, weights: Tensor, n_groups: int) -> None:
        """Choose starting weights with the training labels' help, after `calibrate`."""

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        return mean_outputs(self, [self.examples(array) for array in batch])

    def setup(self, stage: str) -> None:
        data = getattr(self.trainer, "datamodule", None)
        if stage == "fit" and isinstance(data, StudyDataModule):
            self.start(data)

    @torch.no_grad()
    def start(self, data: StudyDataModule) -> None:
        """What is learned before the first step."""
        self.target = data.target
        self.calibrate(data.tensors[0])
        self.initialise(*data.tensors[:3], len(np.unique(data.groups)))
        self.train()

    def configure_callbacks(self) -> list[Callback]:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, StudyDataModule):
            return []
        if not data.validating.any():
            for stopping in self.trainer.early_stopping_callbacks:
                stopping.strict = False  # A small fold has no val_loss, and runs all its epochs.
        if not (self.recipe.patience and data.validating.any()):
            return []
        # One that the user gave stays, since Lightning would replace it with ours.
        if self.trainer.early_stopping_callbacks:
            return [_KeepBest()]
        return [_KeepBest(), EarlyStopping("val_loss", patience=self.recipe.patience, strict=False)]

    def training_step(self, batch: Sequence[Tensor], index: int) -> Tensor:
        examples, labels, weights = batch
        loss = (self.target.loss(self(examples), labels) * weights).mean()
        self.log("train_loss", loss, on_step=False, on_epoch=True, batch_size=len(labels))
        return loss

    def validation_step(self, batch: Sequence[Tensor], index: int) -> None:
        examples, labels, weights = batch
        loss = (self.target.loss(self(examples), labels) * weights).mean()
        self.log("val_loss", loss, batch_size=len(labels))

    def on_train_epoch_end(self) -> None:
        if not math.isfinite(self.trainer.callback_metrics.get("train_loss", 0)):
            raise PlanumError(
                f"{type(self).__name__}'s loss is not finite in epoch {self.current_epoch + 1}. "
                f"Lower its learning_rate from {self.recipe.learning_rate}."
            )

    def on_train_end(self) -> None:
        self.zero_grad()
        self.float()  # Features and stored weights are float32, whatever the Trainer's precision.

    def configure_optimizers(self) -> Any:
        return torch.optim.AdamW(
            self.parameter_groups(),
            lr=self.recipe.learning_rate,
            weight_decay=self.recipe.weight_decay,
            fused=not self.trainer.gradient_clip_val,  # Mixed precision cannot clip a fused one.
        )

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups. Override it to give some weights a learning rate of their own."""
        return [{"params": [weight for weight in self.parameters() if weight.requires_grad]}]


class _KeepBest(Callback):
    """Ends training with the weights of the lowest val_loss. They are small, so stay in memory."""

    def __init__(self) -> None:
        self.loss, self.weights = math.inf, dict[str, Tensor]()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (loss := trainer.callback_metrics["val_loss"]) < self.loss and trainer.global_step:
            self.loss = float(loss)
            self.weights = {name: each.clone() for name, each in pl_module.state_dict().items()}

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.weights:
            pl_module.load_state_dict(self.weights)


def mean_outputs(module: torch.nn.Module, rows: Sequence[Tensor]) -> np.ndarray:
    """``(row, output)``: the module's outputs, averaged over each row's examples."""
    examples = torch.cat(list(rows)).to(next(module.parameters()))
    outputs = module(examples).reshape(len(examples), -1).split([len(row) for row in rows])
    return torch.stack([output.mean(0) for output in outputs]).numpy(force=True)
