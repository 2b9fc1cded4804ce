"""The LightningModule of one fold: it fits the fold's encoders, and embeds with them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from pytorch_lightning import LightningModule

from planum.core.errors import PlanumError
from planum.core.folds import Fold
from planum.core.inputs import Inputs
from planum.core.spec import fingerprint
from planum.encoders.base import Encoder, TrainingSet
from planum.encoders.trainers import Trainers
from planum.heads.stacker import Embedded, Embedding, Stacker
from planum.views.base import Branch

_BATCH_ROWS = 32


@dataclass(frozen=True, eq=False)
class ReadyBranch:
    """A branch, with the features of each candidate encoder that fits nothing.

    ``fixed`` is parallel to ``branch.encoders``. It holds ``(row, feature)`` arrays, computed
    once for all folds, and None for an encoder that each fold must fit.
    """

    branch: Branch
    fixed: Sequence[np.ndarray | None]
    label_free: bool

    @classmethod
    def of(cls, branch: Branch, n_outputs: int, device: str) -> "ReadyBranch":
        inputs, rows = branch.inputs, np.flatnonzero(branch.inputs.present)
        fixed, label_free = [], True
        for make in branch.encoders:
            encoder, features = make(inputs.layout, n_outputs), None
            label_free &= not encoder.learns_from_labels
            if type(encoder).fit is Encoder.fit:
                values = embed(encoder, inputs, rows, device)
                features = np.full((len(inputs.items), values.shape[1]), np.nan, values.dtype)
                features[rows] = values
            fixed.append(features)
        return cls(branch, fixed, label_free)

    @property
    def n_candidates(self) -> int:
        return len(self.fixed) * len(self.branch.heads)

    def rows(self, fold: Fold, part: Fold) -> tuple[np.ndarray, np.ndarray]:
        """The training and test rows that have this view, for a part or inner fold of ``fold``."""
        train, present = part.train, self.branch.inputs.present
        if self.branch.shared:
            samples = fold.splitter.study.codes("item")
            train = fold.train[~np.isin(samples[fold.train], samples[part.test])]
            train = np.sort(train[np.unique(samples[train], return_index=True)[1]])
        return train[present[train]], part.test[present[part.test]]


class FoldModule(LightningModule):
    """Fresh encoders for one fold and observer, and for the inner folds that the stacker needs.

    Its own fit has zero epochs: each network trains under a Trainer of its own, for as long as
    it needs. `StackingCallback` then takes over.

    Parameters
    ----------
    fold
        The whole fold, of which ``observer``'s part is fitted and scored.
    trainers
        For each branch. Only the outer fit keeps its logger.
    """

    def __init__(
        self,
        branches: Mapping[str, ReadyBranch],
        fold: Fold,
        observer: str,
        stacker: Stacker,
        trainers: Mapping[str, Trainers],
        seed: int,
    ) -> None:
        super().__init__()
        self.branches, self.stacker, self.trainers, self.seed = branches, stacker, trainers, seed
        self.fold, self.part = fold, fold.of(observer)
        self.splits: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
        self.encoders: dict[tuple[str, int, int], Encoder] = {}

    def on_fit_start(self) -> None:
        wanted = [
            n for n, b in self.branches.items() if self.stacker.needs_inner_folds(n, b.n_candidates)
        ]
        inner = self.part.inner() if wanted else []
        for name, ready in self.branches.items():
            parts = [self.part, *inner] if name in wanted else [self.part]
            self.splits[name] = [ready.rows(self.fold, part) for part in parts]
            for candidate, features in enumerate(ready.fixed):
                for split, (train, _) in enumerate(self.splits[name]):
                    if features is None and len(np.unique(self.stacker.study.targets[train])) > 1:
                        self.encoders[name, candidate, split] = self._fit(name, candidate, split)

    def embeddings(self) -> dict[str, Embedded]:
        """Every branch's features, from encoders that never trained on the rows they score."""
        return {
            name: Embedded(
                [list(self._embed(name, candidate)) for candidate in range(len(ready.fixed))],
                ready.branch.heads,
                ready.label_free,
            )
            for name, ready in self.branches.items()
        }

    def explain(self, name: str, candidate: int) -> dict[str, np.ndarray]:
        """What drove a branch's encoder on the held-out rows, summed over them."""
        encoder, test = self.encoders.get((name, candidate, 0)), self.splits[name][0][1]
        if encoder is None or not len(test):
            return {}
        arrays = self.branches[name].branch.inputs.read(test)
        return encoder.eval().explain(arrays, self.stacker.study.targets[test])

    def _fit(self, name: str, candidate: int, split: int) -> Encoder:
        ready, study, train = self.branches[name], self.stacker.study, self.splits[name][split][0]
        inputs, trainers = ready.branch.inputs, self.trainers[name]
        if not ready.label_free:
            torch.manual_seed(int(fingerprint(self.seed, name, candidate, train)[:8], 16))
        encoder = ready.branch.encoders[candidate](inputs.layout, len(study.classes) or 1)
        training = TrainingSet(
            replace(inputs, items=[inputs.items[row] for row in train]),
            study.targets[train],
            self.stacker.weights(self.stacker.replicates.observed, train)[0],
            self.fold.grouping.groups[train],
            study.classes,
        )
        encoder.fit(training, replace(trainers, logger=None) if split or candidate else trainers)
        return encoder

    def _embed(self, name: str, candidate: int) -> Iterator[Embedding]:
        ready = self.branches[name]
        inputs, fixed = ready.branch.inputs, ready.fixed[candidate]
        present = np.flatnonzero(inputs.present)
        for split, (train, test) in enumerate(self.splits[name]):
            rows = np.union1d(train, test)
            if split == 0:
                rows = np.union1d(rows, np.intersect1d(self.part.train, present))
            if fixed is not None:
                whole = len(present) == len(fixed)
                yield Embedding(train, test, present, fixed if whole else fixed[present])
            elif encoder := self.encoders.get((name, candidate, split)):
                device = self.trainers[name].accelerator
                yield Embedding(train, test, rows, embed(encoder, inputs, rows, device))
            else:  # Too few training rows have this view, so the stacker will not score it.
                yield Embedding(train, test, rows, np.zeros((len(rows), 0)))

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, batch: object) -> None:
        raise RuntimeError("A FoldModule is fitted for zero epochs.")

    def train_dataloader(self) -> list[object]:
        return []


def embed(encoder: Encoder, inputs: Inputs, rows: np.ndarray, device: str) -> np.ndarray:
    """``(row, feature)``, reading a batch of rows at a time."""
    arrays, batches = inputs.read(rows), []
    encoder.eval().to(device)
    with torch.no_grad():
        while batch := list(islice(arrays, _BATCH_ROWS)):
            batches.append(encoder.embed(batch))
    encoder.cpu()
    features = np.concatenate(batches)
    if not np.isfinite(features).all():
        raise PlanumError(
            f"{type(encoder).__name__} gave features that are not finite. If it is a network, "
            "its training diverged: lower its learning rate."
        )
    return features
