"""One fold of one view, as Lightning takes it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from planum.core.errors import PlanumError
from planum.core.folds import Fold
from planum.core.inputs import Inputs


class StudyDataModule(LightningDataModule):
    """Serves a fold's training rows as batches of ``(examples, labels, weights)``.

    Labels are indices into ``target.classes``, or a rating in standard deviations of the training
    rows. Weights have mean 1. The test rows are never served: `StackingCallback` scores them.

    Parameters
    ----------
    system, inputs
        A system's name and its arrays, such as "tv" and ``plan.systems["tv"].inputs``.
    fold
        Which rows to train on: one of ``plan.splits("tv")``.
    batch_size
        The most examples in a batch. Batches are nearly equal, so none is left with one example.
    validation_share
        The share of each class's training groups, such as subjects, that is set aside whole for
        validation. None is set aside at 0, or if a class has under three groups.
    balanced
        Weight classes equally, and subjects equally within a class.
    examples
        Turns a row's array into ``(example, ...)``; they share its label and its weight. By default
        a row is one example, or where its length varies, each frame is.
    num_workers, pin_memory
        Those of torch's ``DataLoader``.

    Attributes
    ----------
    train_rows, test_rows
        The fold's rows that have this view.
    labels, weights, groups
        Of the training rows.
    """

    def __init__(
        self,
        system: str,
        inputs: Inputs,
        fold: Fold,
        *,
        batch_size: int = 32,
        validation_share: float = 0.2,
        balanced: bool = True,
        examples: Callable[[np.ndarray], Tensor] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
    ) -> None:
        super().__init__()
        if batch_size < 1 or not 0 <= validation_share < 1:
            raise PlanumError(
                f"batch_size is {batch_size} and validation_share is {validation_share}. "
                "Expected 1 or more, and a share from 0 to under 1."
            )
        self.system, self.fold, self.target = system, fold, fold.study.target
        self.batch_size, self.validation_share = batch_size, validation_share
        self.examples = examples or self._plain_examples
        self.num_workers, self.pin_memory = num_workers, pin_memory
        self.train_rows, self.test_rows = fold.rows(inputs)
        within = fold.outer.rows(inputs)[0] if fold.outer else None
        self.inputs = inputs.for_training(self.train_rows, within)
        self.labels = fold.study.labels[self.train_rows]
        self.groups = fold.inner_grouping.groups[self.train_rows]
        self.balanced = balanced

    @cached_property
    def weights(self) -> np.ndarray:
        counts = np.ones((1, len(self.labels)))
        return self.fold.study.weights(self.train_rows, self.labels[None], counts, self.balanced)[0]

    def arrays(self) -> Iterator[np.ndarray]:
        """The training rows' arrays, the validation rows among them."""
        return self.inputs.read(self.train_rows)

    @cached_property
    def tensors(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """All examples, with each one's label, its weight, and whether it is for validation."""
        rows = [self.examples(array) for array in self.arrays()]
        counts = np.array([len(row) for row in rows])
        weights = np.repeat(self.weights / counts, counts)
        return (
            torch.cat(rows),
            torch.tensor(np.repeat(self.target.standardise(self.labels), counts)),
            torch.tensor(weights / weights.mean(), dtype=torch.float32),
            torch.tensor(np.repeat(self.validating, counts)),
        )

    @cached_property
    def validating(self) -> np.ndarray:
        """Marks the training rows that are set aside. torch's global generator draws them."""
        strata, aside = self.target.strata(self.labels), np.zeros(len(self.labels), dtype=bool)
        for stratum in np.unique(strata) if self.validation_share else ():
            members = np.unique(self.groups[strata == stratum])
            if len(members) < 3:
                return np.zeros_like(aside)
            count = max(1, round(self.validation_share * len(members)))
            drawn = members[torch.randperm(len(members)).numpy()]
            already = np.isin(drawn, self.groups[aside])
            aside |= np.isin(self.groups, drawn[~already][: max(0, count - already.sum())])
        return aside if set(strata[~aside]) == set(strata) else np.zeros_like(aside)

    def train_dataloader(self) -> DataLoader:
        return self._loader(~self.tensors[3], shuffle=True)

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        return self._loader(self.tensors[3], shuffle=False) if self.validating.any() else []

    def _loader(self, chosen: Tensor, *, shuffle: bool) -> DataLoader:
        return DataLoader(
            TensorDataset(*self.tensors[:3]),
            batch_size=None,
            sampler=_Batches(chosen.nonzero()[:, 0], self.batch_size, shuffle),
            num_workers=self.num_workers,
            pin_memory=self.pin_memory,
        )

    def _plain_examples(self, array: np.ndarray) -> Tensor:
        tensor = torch.tensor(array, dtype=torch.float32)
        return tensor if self.inputs.layout.shape[0] < 0 else tensor[None]


@dataclass(frozen=True, eq=False)
class _Batches:
    """Gives a whole batch's indices at once, which is far quicker than collating examples."""

    indices: Tensor
    size: int
    shuffle: bool

    def __len__(self) -> int:
        return math.ceil(len(self.indices) / self.size)

    def __iter__(self) -> Iterator[Tensor]:
        order = self.indices[torch.randperm(len(self.indices))] if self.shuffle else self.indices
        return iter(order.tensor_split(len(self)))
