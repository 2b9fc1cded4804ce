"""Stacking as a Lightning callback."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from planum.core.errors import PlanumError
from planum.core.folds import Fold, fold_numbers
from planum.core.predictions import Predictions
from planum.training.datamodule import StudyDataModule
from planum.training.encoder import Encoder, embed
from planum.training.network import mean_outputs
from planum.training.stacker import Features, FoldResult, Stacker, join_scores


class StackingCallback(Callback):
    """Takes a network's features after each fit, and fits the heads and fusions on them.

    One callback serves the fits of all folds, each with a `StudyDataModule`. A module's features
    are its outputs, averaged over a row's examples, unless it has an `Encoder.embed`.

    Parameters
    ----------
    stacker
        The experiment's systems, heads and fusions: ``experiment.plan().stacker``.
    batch_size
        Rows that are embedded at once.
    """

    def __init__(self, stacker: Stacker, *, batch_size: int = 32) -> None:
        self.stacker, self.batch_size = stacker, batch_size
        self._features: dict[tuple[str, Fold], list[Features]] = defaultdict(list)
        self._fitted: WeakKeyDictionary[torch.nn.Module, Fold] = WeakKeyDictionary()

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = getattr(trainer, "datamodule", None)
        if not isinstance(data, StudyDataModule):
            raise PlanumError("StackingCallback needs a fit with datamodule=StudyDataModule(...).")
        self.add(pl_module, data, trainer.strategy.root_device)

    def add(self, module: torch.nn.Module, data: StudyDataModule, device: Any = "cpu") -> None:
        """Embed a fold's rows with a module that was fitted to ``data``.

        Several modules for one view and fold are candidates, among which inner folds choose.

        Parameters
        ----------
        module
            Its outputs become the features, or those of its ``embed`` method if it has one.
        data
            The datamodule of that fit, which names the view and the fold.
        device
            Where the module runs.
        """
        if self._fitted.setdefault(module, data.fold) is not data.fold:
            raise PlanumError(
                f"This {type(module).__name__} was already fitted to another fold, so it has seen "
                "this one's test rows. Make a new module for each fit."
            )
        # A listener's own rows count too, for a fusion that learns from training scores.
        own = data.fold.train[data.inputs.present[data.fold.train]]
        rows = np.unique(np.concatenate([data.train_rows, data.test_rows, own]))
        embedder = module if hasattr(module, "embed") else _Outputs(module, data.examples)
        values = embed(embedder, data.inputs, rows, device, self.batch_size)
        encoder = module if isinstance(module, Encoder) else None
        label_free = encoder is not None and not encoder.learns_from_labels
        features = Features(rows, values, label_free, None if data.fold.outer else encoder)
        self._features[data.system, data.fold].append(features)

    def share(self, system: str, other: str, fold: Fold) -> None:
        """Let one system use another's features.

        Parameters
        ----------
        system
            The name of the one whose features were added.
        other
            The name of the one that differs from it only in its heads.
        fold
            The fold, or inner fold, that the features are for.
        """
        self._features[other, fold] = self._features[system, fold]

    def stack(self, fold: Fold) -> FoldResult:
        """Fit the heads and fusions to a fold's training rows, and score its test rows.

        Parameters
        ----------
        fold
            One of the plan's folds. Every view that learns needs a fit to it, and to those of its
            inner folds that ``plan.splits`` lists.
        """
        features = {
            name: [self._candidates(name, split) for split in self.stacker.splits(name, fold)]
            for name in self.stacker.systems
        }
        return self.stacker.fit(features, fold)

    def predictions(self) -> Predictions:
        """Every system's held-out predictions, from the folds that were fitted."""
        folds = list(dict.fromkeys(split for _, split in self._features if not split.outer))
        if not folds:
            raise PlanumError("StackingCallback has seen no fit yet, so it has no predictions.")
        study = self.stacker.study
        scores = join_scores([self.stack(fold) for fold in folds], len(study))
        return Predictions.of(study, scores, study.target, fold_numbers(folds))

    def _candidates(self, name: str, split: Fold) -> list[Features]:
        system = self.stacker.systems[name]
        if (name, split) in self._features:
            return self._features[name, split]
        if system.fixed and not any(seen == name for seen, _ in self._features):
            return [Features(np.arange(len(values)), values) for values in system.fixed]
        if self.stacker.can_learn(split.rows(system.inputs)[0]):
            raise PlanumError(
                f"StackingCallback lacks a fit of the {name} view to a fold or an inner fold. "
                f"Fit one to each of plan.splits({name!r}), or leave the view out."
            )
        return []


class _Outputs(torch.nn.Module):
    """Gives a plain module the `embed` of a network."""

    def __init__(self, module: torch.nn.Module, examples: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.module, self.examples = module, examples

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        return mean_outputs(self.module, [self.examples(array) for array in batch])
