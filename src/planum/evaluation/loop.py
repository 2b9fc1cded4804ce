"""The one fold loop. Nothing in it asks which study it serves."""

import gc
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pytorch_lightning.loggers import TensorBoardLogger

from planum.core.folds import Fold
from planum.core.spec import Storable, from_spec, to_spec
from planum.core.workers import Workers
from planum.encoders.trainers import Trainers
from planum.evaluation.model import FittedBranch, FittedSystem
from planum.heads.fusion import WeightedMean
from planum.heads.stacker import Stacked, Stacker
from planum.io.cache import is_whole, write_arrays
from planum.training.fold import FoldModule, ReadyBranch
from planum.training.stacking import StackingCallback


class Job(NamedTuple):
    """One observer's part of a fold. With nothing to test, it is the refit on all the data."""

    number: int
    fold: Fold
    observer: str


@dataclass(frozen=True, eq=False)
class Outcome(Storable):
    """What a job leaves behind.

    Attributes
    ----------
    scores
        ``(replicate, row, class)`` by system, for the test ``rows``.
    chosen
        The candidate encoder and head of each view.
    weights
        Of each fusion that has them.
    explanations
        Summed over the test rows.
    fitted
        The main system, from the refit on all the data only.
    """

    rows: np.ndarray
    scores: Mapping[str, np.ndarray]
    chosen: Mapping[str, tuple[int, int]]
    weights: Mapping[str, np.ndarray]
    explanations: Mapping[str, Mapping[str, np.ndarray]]
    fitted: FittedSystem | None


@dataclass(frozen=True, kw_only=True, eq=False)
class FoldLoop:
    """Fits every fold. With a ``folder``, each outcome is kept there, and a rerun resumes."""

    branches: Mapping[str, ReadyBranch]
    stacker: Stacker
    main: str
    trainers: Trainers
    seed: int
    folder: Path | None = None

    @property
    def has_networks(self) -> bool:
        return not all(branch.label_free for branch in self.branches.values())

    def run(self, jobs: Sequence[Job], workers: Workers) -> list[Outcome]:
        if self.trainers.accelerator != "cpu" and type(workers) is Workers:
            workers = Workers(workers.jobs or 1)  # Many processes would fill one card's memory.
        done = [self._stored(job) for job in jobs]
        waiting = [job for job, outcome in zip(jobs, done, strict=True) if outcome is None]
        fresh = iter(workers.map(self.fit, waiting, "Fitting folds", processes=self.has_networks))
        return [outcome or next(fresh) for outcome in done]

    def fit(self, job: Job) -> Outcome:
        """Fresh encoders, a fresh Trainer, and the stacking callback."""
        if self.has_networks:
            gc.collect()  # The last job's networks are in reference cycles with their Trainers.
        branches, stacker, final = self.branches, self.stacker, not len(job.fold.test)
        if final:
            members = stacker.fusions.get(self.main, (self.main,))
            branches = {name: branches[name] for name in members}
            fusions = {self.main: members} if len(members) > 1 else {}
            stacker = replace(stacker, replicates=stacker.replicates.observed, fusions=fusions)
        trainers = {name: self._trainers(job, name) for name in branches}
        module = FoldModule(branches, job.fold, job.observer, stacker, trainers, self.seed)
        callback = StackingCallback(stacker)
        Trainers().make(0, [callback]).fit(module)

        stacked = callback.stacked
        outcome = Outcome(
            module.part.test,
            {name: scores.astype(np.float32) for name, scores in stacked.scores.items()},
            stacked.chosen,
            {n: f.weights[0] for n, f in stacked.fusers.items() if isinstance(f, WeightedMean)},
            {name: module.explain(name, encoder) for name, (encoder, _) in stacked.chosen.items()},
            self._fitted(module, stacked) if final else None,
        )
        if path := self._path(job):
            arrays: dict[str, np.ndarray] = {}
            spec = json.dumps(to_spec(outcome, arrays))
            write_arrays(path, {"spec": np.array(spec), **arrays})
        return outcome

    def _fitted(self, module: FoldModule, stacked: Stacked) -> FittedSystem:
        branches = {}
        for name, scorer in stacked.scorers.items():
            branch, candidate = self.branches[name].branch, stacked.chosen[name][0]
            encoder = module.encoders.get((name, candidate, 0))
            state = {k: v.numpy() for k, v in encoder.state_dict().items()} if encoder else {}
            branches[name] = FittedBranch(branch.encoders[candidate], state, scorer)
        return FittedSystem(branches, stacked.fusers.get(self.main))

    def _trainers(self, job: Job, name: str) -> Trainers:
        if self.folder is None or self.branches[name].label_free:
            return self.trainers
        logger = TensorBoardLogger(
            self.folder / "tensorboard", name, self._name(job), default_hp_metric=False
        )
        return replace(self.trainers, logger=logger)

    def _stored(self, job: Job) -> Outcome | None:
        path = self._path(job)
        if path is None or not is_whole(path):
            return None
        with np.load(path) as arrays:
            return from_spec(json.loads(str(arrays["spec"])), arrays)

    def _path(self, job: Job) -> Path | None:
        return self.folder and self.folder / "folds" / f"{self._name(job)}.npz"

    def _name(self, job: Job) -> str:
        fold = f"fold-{job.number}" if len(job.fold.test) else "all-data"
        listener = self.stacker.study.observers.index(job.observer)
        return f"{fold}-listener-{listener}" if job.observer else fold


def jobs_of(folds: Sequence[Fold], *, refit: bool) -> list[Job]:
    """A job per fold and observer, and with ``refit`` one more per observer on all the data."""
    study = folds[0].splitter.study
    jobs = [
        Job(number, fold, observer)
        for number, fold in enumerate(folds)
        for observer in fold.observers
    ]
    everything = replace(folds[0], train=np.arange(len(study)), test=np.arange(0))
    return jobs + [Job(len(folds), everything, observer) for observer in study.observers if refit]
