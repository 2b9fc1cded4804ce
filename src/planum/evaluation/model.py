"""The main system refitted on all the data, stored as JSON and tensors, to score new people."""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from planum.core.calibration import Calibration
from planum.core.covariates import Regressors
from planum.core.errors import NoFiles, PlanumError
from planum.core.inputs import Inputs, Layout
from planum.core.predictions import IN_TRAINING, UNLIKE, Predictions
from planum.core.spec import Storable, fingerprint
from planum.core.spread import Spread
from planum.core.study import Study
from planum.core.targets import Target
from planum.core.vote import pool
from planum.evaluation.centring import centred
from planum.evaluation.external import validate
from planum.evaluation.familiar import Familiar, unlike_warning
from planum.evaluation.new_data import source_for
from planum.evaluation.overlap import TrainingFiles
from planum.heads.adjustment import AdjustedHead
from planum.heads.fusion import FittedFusion
from planum.io.atomic import write_text
from planum.io.cells import listing
from planum.io.tables import write_table
from planum.io.workspace import Workspace
from planum.report.calibration import shares
from planum.report.write import write_validation_report
from planum.storage.models import read_model, write_model
from planum.storage.outputs import claim
from planum.studies.source import Source
from planum.training.encoder import EncoderFactory, embed
from planum.training.stacker import FoldResult
from planum.training.system import ViewSystem
from planum.views.base import View

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class FittedView(Storable):
    """A single-view system's encoder, that encoder's ``state_dict``, and its head."""

    encoder: EncoderFactory
    state: Mapping[str, np.ndarray]
    head: AdjustedHead
    spread: Spread | None = None


@dataclass(frozen=True, eq=False)
class FittedSystem(Storable):
    """One observer's single-view systems, and their fusion."""

    views: Mapping[str, FittedView]
    fusion: FittedFusion | None

    @classmethod
    def of(cls, result: FoldResult, members: Mapping[str, ViewSystem], main: str) -> "FittedSystem":
        views = {}
        for name, head in result.heads.items():
            encoder = members[name].encoders[result.chosen[name][0]]
            state = result.states.get(name, {})
            views[name] = FittedView(encoder, state, head, result.spreads[name])
        return cls(views, result.fusions.get(main))


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(Storable):
    """Scores new recordings. A run writes one to its folder ``model``, which `load` reads.

    Attributes
    ----------
    source, views
        How the training study was prepared.
    layouts
        Of each member of the main system, in the fusion's order.
    observers
        A system per listener, or one under the empty name.
    covariates
        The confounds that the training run named, if any. New people are checked for them too.
    calibrations, familiar
        Both learned from the held-out folds. A model of format 1 has neither.
    training_files
        Their fingerprints, so that training people are never counted as new ones. An older model
        has none.
    main
        The name of the run's main system, which is the one that is stored.
    target, target_column
        The classes or the rating, and the column of the manifest that held them.
    regressed_out
        The columns that are removed from the features. New people need them too.
    simulated
        Whether it learned from a simulated study.
    """

    source: Source
    views: Mapping[str, View]
    layouts: Mapping[str, Layout]
    main: str
    target: Target
    target_column: str
    observers: Mapping[str, FittedSystem]
    regressed_out: Regressors
    simulated: bool
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)
    familiar: Familiar | None = None
    covariates: Sequence[str] | None = None
    training_files: TrainingFiles | None = None

    def save(self, folder: str | Path) -> None:
        """Store the model in a folder that can be moved to another machine.

        Parameters
        ----------
        folder
            Where to write it. It is made if need be.
        """
        write_model(folder, "study", self)

    @classmethod
    def load(cls, folder: str | Path) -> "Model":
        """Read a stored model, and check its hashes. No code from the folder is run.

        Parameters
        ----------
        folder
            A run's ``model`` folder, or one that `save` wrote.
        """
        return read_model(folder, "study")

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    def predict(
        self,
        manifest: str | Path,
        output_dir: str | Path | None = None,
        *,
        workspace: Workspace | None = None,
        data: Mapping[str, Any] | None = None,
        prevalence: Mapping[str, float] | None = None,
    ) -> Predictions:
        """Score a manifest's recordings, which need no labels.

        Parameters
        ----------
        manifest
            The table of new recordings.
        output_dir
            Gets ``predictions.csv``, ``subjects.csv`` and ``qc.csv``, and where there are labels,
            ``metrics.json`` and ``report.html``, which leave out whoever the model was trained
            on. With None, the predictions are only returned.
        workspace
            The cache, the workers and the device. The default is the user's cache, on the CPU.
        data
            Settings for reading the new files, such as ``query`` or ``columns``.
        prevalence
            Each class's share among the new people, such as ``{"SZ": 0.1}``, for the probabilities.
            The default is the training study's.
        """
        calibrations = self._calibrations(prevalence)
        workspace = workspace or Workspace.at()
        source = source_for(self.source, manifest, data or {})
        study = self._study(source, workspace)
        inputs: dict[str, Inputs] = {}
        for name, view in self.views.items():
            with suppress(NoFiles):  # The fusion scores a sample from the views that it has.
                for system, own in view.systems(name, study, workspace, self.layouts).items():
                    if system in self.layouts and own.inputs.present.any():
                        inputs[system] = centred(
                            self._alike(system, own.inputs), study, self.source
                        )
        if not inputs:
            raise PlanumError(
                f"{manifest} has nothing that this model can score: it needs "
                f"{' or '.join(self.layouts)}. Give the file columns that it was trained on."
            )
        scores, distances = self._scores(study, inputs, workspace.device)
        study = replace(
            study,
            table=study.table.assign(label=study.given(self.target_column)),
            qc=study.qc_table(inputs.values()),
        )
        table = Predictions.of(study, scores, self.target, np.full(len(study), "")).table
        if self.familiar:
            table[UNLIKE] = table["id"].map(self.familiar.reasons(study, distances))
        overlap = None
        if self.training_files:
            overlap = self.training_files.overlap(study, source, workspace.cache)
            table[IN_TRAINING] = overlap.column(study, table)
            if overlap.rows.any():
                log.warning(overlap.warning(study))
        if self.simulated:
            table["model"] = "simulated"
        predictions = Predictions(table, self.target, calibrations)
        warnings = self._warnings(predictions)
        for warning in warnings:
            log.warning(warning)
        if self.main in calibrations:
            mix = shares(self.classes, calibrations[self.main].prevalence)
            log.info(f"The probabilities assume {mix}. The prevalence setting changes that.")
        if output_dir is not None:
            people = predictions.by_subject()
            with claim(output_dir, predictions=fingerprint(table.to_csv(), people.to_csv())) as out:
                write_table(study.qc, out / "qc.csv")
                write_table(people, out / "subjects.csv")
                write_table(table, out / "predictions.csv")
                result = validate(
                    study,
                    scores,
                    predictions,
                    target_column=self.target_column,
                    covariates=self.covariates,
                    regressed_out=list(self.regressed_out.levels),
                    overlap=overlap,
                    warnings=warnings,
                )
                if result:
                    write_validation_report(result, out)
                    write_text(out / "metrics.json", json.dumps(result.metrics, indent=1))
        return predictions

    def _calibrations(self, prevalence: Mapping[str, float] | None) -> Mapping[str, Calibration]:
        if prevalence is None:
            return self.calibrations
        if not self.calibrations:
            raise PlanumError(
                "This model gives no probabilities, so prevalence does not apply. It needs a model "
                "of classes, trained by planum 0.2 or later."
            )
        return {n: own.assuming(prevalence, self.classes) for n, own in self.calibrations.items()}

    def _warnings(self, predictions: Predictions) -> list[str]:
        warnings = []
        if self.simulated:
            warnings.append("This model learned from a simulated study. Its scores mean nothing.")
        if self.familiar and (unlike := unlike_warning(predictions.samples(self.main)[UNLIKE])):
            warnings.append(unlike)
        return warnings

    def _study(self, source: Source, workspace: Workspace) -> Study:
        study, manifest = source.study(workspace), source.manifest
        if study.is_time_series != ("" not in self.observers):
            given, trained = ("runs", "maps") if study.is_time_series else ("maps", "runs")
            raise PlanumError(f"{manifest} lists {given}, and this model learned from {trained}.")
        return study

    def _scores(
        self, study: Study, inputs: Mapping[str, Inputs], device: str
    ) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """``(1, row, output)`` for the main system and each of its views, and the views' distances.

        A new listener's row has the least distance that any trained listener's system finds.
        """
        covariates = self.regressed_out.complete_matrix(study.covariates, study.column("subject"))
        observers = study.column("observer")
        new = ~np.isin(observers, list(self.observers))
        if new.any():
            log.warning(
                "New listeners get the mean score of the trained listeners' models, which no fold "
                "has tested. To score new people, train with data.across_listeners=true."
            )
        places, found = [], []
        distances = {name: np.full(len(study), np.nan) for name in self.layouts}
        for observer, system in self.observers.items():
            rows = np.flatnonzero(new | (observers == observer))
            views = np.full((1, len(rows), len(self.layouts), self.target.n_outputs), np.nan)
            for number, name in enumerate(self.layouts):
                view = system.views.get(name)
                if view and name in inputs and (has := inputs[name].present[rows]).any():
                    features = self._embed(name, view, inputs[name], rows[has], device)
                    theirs = None if covariates is None else covariates[rows[has]]
                    views[:, has, number] = view.head.scores(features, theirs)
                    if view.spread:
                        np.fmin.at(distances[name], rows[has], view.spread.distances(features))
            main = system.fusion.scores(views) if system.fusion else views[:, :, 0]
            places.append(rows)
            found.append([main, *np.moveaxis(views, 2, 0)])
        scores = {
            name: pool(np.concatenate(parts, axis=1), np.concatenate(places), len(study))
            for name, parts in zip(
                [self.main, *self.layouts], zip(*found, strict=True), strict=True
            )
        }
        return scores, distances

    def _embed(self, name: str, view: FittedView, *arguments: Any) -> np.ndarray:
        encoder = view.encoder(self.layouts[name], self.target.n_outputs)
        if view.state:
            encoder.restore(view.state)
        return embed(encoder, *arguments)

    def _alike(self, name: str, inputs: Inputs) -> Inputs:
        """Refuse arrays that do not mean what the model's did."""
        trained, given = self.layouts[name], inputs.layout
        if not set(given.origins) <= set(trained.origins):
            raise PlanumError(
                f"The model's {name} view learned from {listing(trained.origins)}, and these "
                f"recordings would come from {listing(given.origins)}. The two cannot be "
                "compared. Give it the same kind of file, or train again."
            )
        if (trained.shape, trained.channels) != (given.shape, given.channels):
            raise PlanumError(
                f"The model's {name} view was trained on {trained.channels or trained.shape}, "
                f"but these recordings give {given.channels or given.shape}."
            )
        return inputs
