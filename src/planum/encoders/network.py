"""What every supervised network shares: batches, the loss, the optimiser and early stopping."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from planum.core.errors import PlanumError
from planum.core.inputs import Layout
from planum.core.spec import Storable
from planum.encoders.base import Encoder, TrainingSet
from planum.encoders.trainers import Trainers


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


@dataclass(frozen=True, eq=False)
class Batches:
    """Some of the examples, as ``(inputs, targets, weights)`` batches of nearly equal size."""

    tensors: tuple[Tensor, Tensor, Tensor]
    chosen: Tensor
    size: int
    shuffle: bool = False

    def __len__(self) -> int:
        return math.ceil(len(self.chosen) / self.size)

    def __iter__(self) -> Iterator[list[Tensor]]:
        order = self.chosen[torch.randperm(len(self.chosen))] if self.shuffle else self.chosen
        for batch in order.tensor_split(len(self)):
            yield [tensor[batch] for tensor in self.tensors]


class Network(Encoder):
    """An encoder that labels train, for classes or for regression.

    A subclass gives ``forward``, from a batch of examples to ``(example, n_outputs)``. It may
    override `examples`, `calibrate`, `initialise`, `augment`, `penalty` and `embed`. A
    regression network predicts the target in standard units of its training rows.
    """

    learns_from_labels = True

    def __init__(self, layout: Layout, n_outputs: int, recipe: Recipe) -> None:
        super().__init__(layout, n_outputs)
        self.recipe = recipe
        self._validation: Batches | None = None
        self._losses: list[Tensor] = []
        self._best: tuple[float, int, dict[str, Tensor]] = (math.inf, 0, {})

    def examples(self, array: np.ndarray) -> Tensor:
        """One row's array as ``(example, ...)``. Its examples share its label and its weight."""
        return torch.tensor(array, dtype=torch.float32)[None]

    def calibrate(self, examples: Tensor) -> None:
        """Fit buffers, such as a scaler, to the training examples before the first step."""

    def initialise(self, examples: Tensor, targets: Tensor, weights: Tensor, n_groups: int) -> None:
        """Choose starting weights with the training labels' help, after `calibrate`."""

    def augment(self, examples: Tensor) -> Tensor:
        """Perturb a training batch. Draw from torch's global generator, which the fold seeds."""
        return examples

    def penalty(self) -> Tensor | float:
        """A term added to the training loss."""
        return 0.0

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        """Each row's outputs, averaged over its examples."""
        rows = [self.examples(array) for array in batch]
        outputs = self(torch.cat(rows).to(self.device)).split([len(row) for row in rows])
        return torch.stack([output.mean(0) for output in outputs]).numpy(force=True)

    def fit(self, training: TrainingSet, trainers: Trainers) -> None:
        rows = [self.examples(a) for a in training.inputs.read(range(len(training.targets)))]
        counts = np.array([len(row) for row in rows])
        examples = torch.cat(rows)
        del rows
        targets = torch.tensor(training.targets)
        if not training.classes:
            targets = ((targets - targets.mean()) / (training.targets.std() or 1)).float()
        weights = np.repeat(training.weights / counts, counts)
        tensors = (
            examples,
            targets.repeat_interleave(torch.tensor(counts)),
            torch.tensor(weights / weights.mean(), dtype=torch.float32),
        )
        aside = torch.tensor(np.repeat(self._set_aside(training), counts))
        size = self.recipe.batch_size
        self._validation = Batches(tensors, aside.nonzero()[:, 0], size) if aside.any() else None
        self._best = (math.inf, 0, {})
        with torch.no_grad():
            self.calibrate(examples)
            self.initialise(*tensors, len(np.unique(training.groups)))
        self.train()
        batches = Batches(tensors, (~aside).nonzero()[:, 0], size, shuffle=True)
        trainers.make(self.recipe.epochs).fit(self, batches)
        if self._best[2]:
            self.load_state_dict(self._best[2])
        # The Trainer holds the batches, so a fitted network would keep its training data alive.
        self.trainer, self._validation, self._best = None, None, (math.inf, 0, {})
        self.zero_grad()
        self.eval()

    def loss(self, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """The weighted cross-entropy, or squared error for regression, summed over examples."""
        if targets.is_floating_point():
            return (outputs[:, 0] - targets).square() @ weights
        return F.cross_entropy(outputs, targets.long(), reduction="none") @ weights

    def training_step(self, batch: list[Tensor], index: int) -> Tensor:
        examples, targets, weights = batch
        loss = self.loss(self(self.augment(examples)), targets, weights) / len(targets)
        self._losses.append(loss.detach())
        return loss + self.penalty()

    def on_train_epoch_end(self) -> None:
        # Lightning's validation loop and self.log would cost more than a small network's epoch.
        metrics = {"loss/train": float(torch.stack(self._losses).mean())}
        self._losses.clear()
        if not math.isfinite(metrics["loss/train"]):
            raise PlanumError(
                f"{type(self).__name__}'s loss is not finite in epoch {self.current_epoch + 1}. "
                f"Lower its learning_rate from {self.recipe.learning_rate}."
            )
        if self._validation and self.recipe.patience:
            loss = metrics["loss/validation"] = self._validation_loss(self._validation)
            if loss < self._best[0]:
                state = {name: value.clone() for name, value in self.state_dict().items()}
                self._best = (loss, self.current_epoch, state)
            self.trainer.should_stop = self.current_epoch - self._best[1] >= self.recipe.patience
        if self.logger:
            self.logger.log_metrics(metrics, self.current_epoch)

    def configure_optimizers(self) -> Any:
        return torch.optim.AdamW(
            self.parameter_groups(),
            lr=self.recipe.learning_rate,
            weight_decay=self.recipe.weight_decay,
            fused=True,
        )

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups. Override it to give some weights a learning rate of their own."""
        return [{"params": [weight for weight in self.parameters() if weight.requires_grad]}]

    @torch.no_grad()
    def _validation_loss(self, batches: Batches) -> float:
        modes = [(module, module.training) for module in self.modules()]
        self.eval()
        total = weight = 0.0
        for batch in batches:
            examples, targets, weights = (tensor.to(self.device) for tensor in batch)
            total += float(self.loss(self(examples), targets, weights))
            weight += float(weights.sum())
        for module, mode in modes:
            module.training = mode
        return total / weight

    def _set_aside(self, training: TrainingSet) -> np.ndarray:
        """Mark the rows that judge early stopping: whole groups, drawn class by class.

        None are marked if a class has under three groups, since it could spare none.
        """
        groups = np.unique(training.groups, return_inverse=True)[1]
        strata = training.targets if training.classes else np.zeros(len(groups))
        aside = np.zeros(len(groups), dtype=bool)
        if self.recipe.patience is None:
            return aside
        for stratum in np.unique(strata):
            members = np.unique(groups[strata == stratum])
            if len(members) < 3:
                return np.zeros_like(aside)
            count = max(1, round(self.recipe.validation_share * len(members)))
            drawn = members[torch.randperm(len(members)).numpy()]
            already = np.isin(drawn, groups[aside])
            aside |= np.isin(groups, drawn[~already][: max(0, count - already.sum())])
        return aside & (set(strata[~aside]) == set(strata))
