"""Training an inverter, and scoring it on speakers that it never heard."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning.loggers import TensorBoardLogger

from planum import __version__
from planum.core.errors import PlanumError
from planum.core.rates import RATE_HZ
from planum.core.spec import fingerprint
from planum.core.study import Study
from planum.evaluation.base import BaseExperiment
from planum.evaluation.protocols import Protocol
from planum.inversion.augmentation import Augmentation
from planum.inversion.corpus import Corpus, ParallelSpeech
from planum.inversion.examples import Examples, cached_features, recorded_features
from planum.inversion.fitting import Schedule, fit
from planum.inversion.front_ends import LogMel
from planum.inversion.inverter import InverterChoice, SpeechInverter
from planum.inversion.networks import TractNetwork
from planum.inversion.report import Comparison, write_inversion_report
from planum.inversion.ridge import ridge_inverter
from planum.inversion.scores import system_metrics, track_scores
from planum.inversion.spectrum_loss import SpectrumLoss
from planum.inversion.teaching import with_teachers_tracks
from planum.io.atomic import write_text
from planum.io.ema.sensors import read_sound
from planum.io.tables import write_table
from planum.storage.outputs import check_free, claim

log = logging.getLogger(__name__)

MAIN = "inversion"
Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class InversionResult:
    """``metrics.json``, ``predictions.csv``, and the model that the run kept."""

    metrics: dict[str, Any]
    predictions: pd.DataFrame
    inverter: SpeechInverter


@dataclass(frozen=True, kw_only=True, eq=False)
class InversionExperiment(BaseExperiment):
    """Fits an inverter to measured articulation, or to a teacher's tracks.

    Parameters
    ----------
    inverter
        An existing model. It is the teacher where ``data`` is not measured, and else a baseline.
    fine_tune
        Start from ``inverter``, in place of a new ``front_end`` and ``network``.
    spectrum_loss
        Keeps the conditions of ``augmentation`` out of the tracks' eigenspectrum.
    text_folds
        Also hold out texts, in this many groups. Each fold of speakers is fitted once per group.
    first_fold_only
        Fit once, score the first fold's speakers, and keep that model.
    data
        The speech, with its measured articulation if there is any.
    front_end, network
        Make the step from sound to features, and the network from features to tracks.
    augmentation
        The degraded copies of each utterance that the network also learns from.
    schedule
        The epochs, batch size and learning rate.
    name, protocol, seed, trainers, workers, cache_dir
        As in `planum.Experiment`.
    """

    data: ParallelSpeech = field(default_factory=ParallelSpeech)
    inverter: InverterChoice = field(default_factory=InverterChoice)
    fine_tune: bool = False
    front_end: partial = field(default_factory=lambda: partial(LogMel))
    network: partial = field(default_factory=lambda: partial(TractNetwork))
    augmentation: Augmentation = field(default_factory=Augmentation)
    schedule: Schedule = field(default_factory=Schedule)
    spectrum_loss: SpectrumLoss = field(default_factory=SpectrumLoss)
    text_folds: int | None = None
    first_fold_only: bool = False
    name: str = "inversion"

    def check(self) -> list[str]:
        """Read every file, and train nothing. Returns sentences, or raises all the problems."""
        self.inverter.load()
        corpus = self.data.load(self.workspace)
        left_out = corpus.qc[corpus.qc["status"] != "used"]
        reasons = [f"{row.id} is left out: {row.reason}" for row in left_out.itertuples()]
        return [*reasons, self._outline(corpus, self.splits(corpus.table))]

    def run(self, output_dir: str | Path | None = None) -> InversionResult:
        """Cross-validate. With ``output_dir``, write every output there, resuming if need be."""
        if output_dir is None:
            with TemporaryDirectory() as folder:
                return self.run(folder)
        check_free(output_dir, settings=self.settings)
        given, corpus = self.inverter.load(), self.data.load(self.workspace)
        splits = self.splits(corpus.table)
        log.info(self._outline(corpus, splits))
        if not self.data.measured:
            corpus = with_teachers_tracks(corpus, given, self.workspace)
        rows = corpus.table[["id", "subject", "text", "digest"]].to_numpy().tolist()
        data = fingerprint(rows, corpus.targets, given.fingerprint)
        with claim(output_dir, settings=self.settings, data=data, version=__version__) as claimed:
            return self._evaluate(corpus, splits, given, claimed)

    def splits(self, table: pd.DataFrame) -> list[Split]:
        """The rows to train on, and the rows to score, in each fold."""
        if table["subject"].nunique() < 2:
            raise PlanumError(
                f"Every usable utterance is {table['subject'].iloc[0]}'s, and speakers are held "
                "out. Pool another corpus with data.more=[PATH]."
            )

        def deal(protocol: Protocol, column: str) -> list[Split]:
            study = Study(table=table.assign(subject=table[column], observer="", label=0.0))
            return [(fold.train, fold.test) for fold in protocol.folds(study, self.seed)]

        splits = deal(self.protocol, "subject")
        if any(set(table["subject"][a]) & set(table["subject"][b]) for a, b in splits):
            raise PlanumError("This protocol holds no speaker out. Use protocol=auto.")
        if self.text_folds is not None:
            if (table["text"] == "").any() or not 2 <= self.text_folds <= table["text"].nunique():
                raise PlanumError(
                    f"text_folds is {self.text_folds}. It needs a text in every row of the "
                    "manifest's text column, and from 2 folds to as many as there are texts."
                )
            splits = [
                (np.intersect1d(train, other_texts), np.intersect1d(test, texts))
                for train, test in splits
                for other_texts, texts in deal(Protocol(n_folds=self.text_folds), "text")
            ]
            splits = [(train, test) for train, test in splits if len(test)]
            if not all(len(train) for train, _ in splits):
                raise PlanumError("With its texts held out, a fold has nothing to train on.")
        return splits[:1] if self.first_fold_only else splits

    def _outline(self, corpus: Corpus, splits: Sequence[Split]) -> str:
        return (
            f"{len(corpus.table):,} {'simulated ' if corpus.simulated else ''}utterances of "
            f"{corpus.table['subject'].nunique()} speakers. "
            f"Networks to fit: {len(splits) + (not self.first_fold_only)}."
        )

    def _evaluate(
        self, corpus: Corpus, splits: Sequence[Split], given: SpeechInverter, folder: Path
    ) -> InversionResult:
        listener = self._untrained(corpus, given).to(self.workspace.device)
        files = cached_features(
            corpus, listener, self.augmentation, self.seed, self.workspace, self.spectrum_loss.is_on
        )
        rows, shown = [], []
        for fold, (train, test) in enumerate(splits):
            model = self._fitted(f"fold{fold}", corpus, train, files, given, folder)
            pairs = ((recorded_features(files[row]), corpus.targets[row]) for row in train)
            ridge = ridge_inverter(model.design["front_end"], corpus.channels, pairs)
            as_given = given.with_channels(corpus.channels)
            as_given.scale.copy_(model.scale)  # Its errors are then in this corpus's units.
            for row in test:
                features, cells = recorded_features(files[row]), corpus.table.loc[row]
                tracks = {MAIN: model.tracks(features), "ridge": ridge.tracks(features)}
                if self.data.measured:
                    tracks["untuned"] = as_given.invert(
                        read_sound(cells["audio"], RATE_HZ), RATE_HZ
                    )
                for system, each in tracks.items():
                    scores = track_scores(each.numpy(), corpus.targets[row], corpus.channels)
                    place = {"fold": fold, "subject": cells["subject"], "id": cells["id"]}
                    rows.append({"system": system, **place, **scores})
                if row == test[0]:
                    shown.append(Comparison(cells["id"], corpus.targets[row], tracks[MAIN].numpy()))
        if not self.first_fold_only:
            model = self._fitted("all", corpus, corpus.table.index.to_numpy(), files, given, folder)

        predictions = pd.DataFrame(rows)
        metrics = self._metrics(corpus, predictions)
        marks = {"simulated": True} if corpus.simulated else {}
        write_table(predictions.assign(**marks), folder / "predictions.csv")
        write_table(corpus.qc.assign(**marks), folder / "qc.csv")
        model.notes = {"units": corpus.units, "simulated": corpus.simulated}
        model.save(folder / "model")
        write_inversion_report(folder, metrics, self.settings, corpus.qc, shown)
        write_text(folder / "metrics.json", json.dumps(metrics, indent=1))
        return InversionResult(metrics, predictions, model)

    def _untrained(self, corpus: Corpus, given: SpeechInverter) -> SpeechInverter:
        if self.fine_tune:
            return given.with_channels(corpus.channels)
        torch.manual_seed(self.seed)
        return SpeechInverter(self.front_end, self.network, corpus.channels)

    def _fitted(
        self,
        name: str,
        corpus: Corpus,
        rows: np.ndarray,
        files: Sequence[Path],
        given: SpeechInverter,
        folder: Path,
    ) -> SpeechInverter:
        """A model that saw only ``rows``: the one from before an interruption, if it was done."""
        progress = folder / "folds" / name
        if not (progress / "model.json").exists():
            log.info("Fitting %s on %d utterances.", name, len(rows))
            model, targets = self._untrained(corpus, given), [corpus.targets[row] for row in rows]
            scale = (
                pd.DataFrame(np.hstack(targets).T).std().fillna(1).clip(1e-6).to_numpy()[:, None]
            )
            model.scale.copy_(torch.tensor(scale))
            examples = Examples([files[row] for row in rows], [each / scale for each in targets])
            logger = TensorBoardLogger(folder / "tensorboard", "", name, default_hp_metric=False)
            checkpoint = progress / "last.ckpt"
            plan = (self.schedule, self.spectrum_loss, self.trainers)
            fit(model, examples, *plan, self.seed, checkpoint, logger)
            if getattr(model.network, "ridge_share", 0):
                pairs = zip(map(recorded_features, examples.files), examples.targets, strict=True)
                front_end, n_frames = model.design["front_end"], model.network.stem_frames
                ridge = ridge_inverter(front_end, model.channels, pairs, stem_frames=n_frames)
                model.network.shortcut.copy_(ridge.network.stem.weight.detach())
            model.save(progress)
        return SpeechInverter.load(progress)

    def _metrics(self, corpus: Corpus, predictions: pd.DataFrame) -> dict[str, Any]:
        systems = {
            system: system_metrics(rows, corpus.channels)
            for system, rows in predictions.groupby("system", sort=False)
        }
        held_out = "speakers and texts" if self.text_folds else "speakers"
        against = "measured articulation" if self.data.measured else "the teacher's tracks"
        summary = (
            f"r and RMSE are means over utterances and the six tract variables, against {against}, "
            f"with {held_out} held out. RMSE is in {corpus.units}."
        )
        return {
            "format": 1,
            "experiment": self.name,
            "simulated": corpus.simulated,
            "main": MAIN,
            "metric": "r",
            "summary": [summary],
            "systems": systems,
        }
