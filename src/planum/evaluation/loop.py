"""The one fold loop. Nothing in it asks which study it serves."""

import gc
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning.loggers import TensorBoardLogger

from planum.core.folds import Fold
from planum.core.spec import fingerprint
from planum.core.workers import Workers
from planum.io.cache import is_whole, write_arrays
from planum.storage.parts import PartWriter, read_part
from planum.training.datamodule import StudyDataModule
from planum.training.network import Network
from planum.training.stacker import FoldResult, Stacker
from planum.training.stacking import StackingCallback
from planum.training.trainers import Trainers


@dataclass(frozen=True, kw_only=True, eq=False)
class FoldLoop:
    """Fits folds. One with nothing to test is the main system's fit to all the data.

    With a ``folder``, each result is kept there, and a rerun resumes.
    """

    stacker: Stacker
    main: str
    datamodule: Callable[..., StudyDataModule]
    stacking: Callable[[Stacker], StackingCallback]
    trainers: Trainers
    seed: int
    folder: Path | None = None

    def run(self, folds: Sequence[Fold], workers: Workers) -> list[FoldResult]:
        systems = [system for system in self.stacker.systems.values() if system.view]
        if self.trainers.accelerator != "cpu" and not all(s.label_free for s in systems):
            workers = workers.on_gpu(torch.cuda.device_count())
        slow = any(not s.label_free or not all(h.quick for h in s.heads) for s in systems)
        done = [self._stored(fold) for fold in folds]
        waiting = [fold for fold, result in zip(folds, done, strict=True) if result is None]
        fresh = iter(
            workers.map(self._fit_nth, list(enumerate(waiting)), "Fitting folds", processes=slow)
        )
        return [result or next(fresh) for result in done]

    def _fit_nth(self, job: tuple[int, Fold]) -> FoldResult:
        number, fold = job
        return replace(self, trainers=self.trainers.on_card(number)).fit(fold)

    def fit(self, fold: Fold) -> FoldResult:
        """Fresh encoders for the fold and its inner folds, and then the heads and fusions."""
        stacker = self.stacker if len(fold.test) else self.stacker.only(self.main)
        stacking = self.stacking(stacker)
        fitted = [name for name, system in stacker.systems.items() if not system.fixed]
        fits = [(name, split) for name in fitted for split in stacker.splits(name, fold)]
        firsts: dict[tuple, str] = {}
        # Split by split, because systems share the work of cleaning a split's scans.
        for name, split in sorted(fits, key=lambda fit: fit[1].number if fit[1].outer else -1):
            system = stacker.systems[name]
            first = firsts.setdefault((split, system.feature_key), name)
            if not stacker.can_learn(split.rows(system.inputs)[0]):
                continue
            if first != name and system.label_free:
                stacking.share(first, name, split)
            else:
                for candidate in range(len(system.encoders)):
                    self._fit_encoder(name, candidate, split, stacking)
        result = stacking.stack(fold)
        if path := self._path(fold):
            writer = PartWriter()
            spec = json.dumps(writer.write(result))
            write_arrays(path, {"spec": np.array(spec), **writer.arrays})
        if not all(system.label_free for system in stacker.systems.values()):
            del stacking
            gc.collect()  # Networks and their data are in reference cycles with their Trainers.
        return result

    def _fit_encoder(
        self, name: str, candidate: int, split: Fold, stacking: StackingCallback
    ) -> None:
        system = self.stacker.systems[name]
        if not system.label_free:
            rows = split.rows(system.inputs)[0]
            torch.manual_seed(int(fingerprint(self.seed, name, candidate, rows)[:8], 16))
        encoder = system.encoders[candidate](system.inputs.layout, split.study.target.n_outputs)
        settings: dict[str, Any] = {"balanced": self.stacker.balanced}
        if not isinstance(encoder, Network):
            data = self.datamodule(name, system.inputs, split, **settings)
            encoder.fit(data)
            stacking.add(encoder, data)
            return
        recipe = encoder.recipe
        settings |= {"examples": encoder.examples, "batch_size": recipe.batch_size}
        settings |= {"validation_share": recipe.validation_share if recipe.patience else 0}
        data = self.datamodule(name, system.inputs, split, **settings)
        places = self._places(name, split, logged=not (split.outer or candidate))
        self.trainers.make(recipe.epochs, [stacking], **places).fit(encoder, datamodule=data)
        del data.tensors  # The Trainer's cycles would keep every split's examples in memory.
        encoder.trainer = None

    def _places(self, name: str, fold: Fold, *, logged: bool) -> dict[str, Any]:
        """Where a Trainer writes. Only a fold's first fit has its curves drawn."""
        if self.folder is None:
            return {}
        boards = self.folder / "tensorboard"
        logger = logged and TensorBoardLogger(boards, name, _name(fold), default_hp_metric=False)
        return {"default_root_dir": self.folder, "logger": logger}

    def _stored(self, fold: Fold) -> FoldResult | None:
        path = self._path(fold)
        if path is None or not is_whole(path):
            return None
        with np.load(path) as arrays:
            return read_part(json.loads(str(arrays["spec"])), arrays)

    def _path(self, fold: Fold) -> Path | None:
        return self.folder and self.folder / "folds" / f"{_name(fold)}.npz"


def all_data(fold: Fold) -> list[Fold]:
    """For each observer, a fold that trains on every row and tests none."""
    return replace(fold, train=np.arange(len(fold.study)), test=np.arange(0)).parts()


def _name(fold: Fold) -> str:
    name = f"fold-{fold.number}" if len(fold.test) else "all-data"
    listener = fold.study.observers.index(fold.observer)
    return f"{name}-listener-{listener}" if fold.observer else name
