"""The main system refitted on all the data, stored as JSON and tensors, to score new people."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from planum.core.covariates import Regressors
from planum.core.errors import NoFiles, PlanumError
from planum.core.inputs import Inputs, Layout
from planum.core.predictions import Predictions
from planum.core.spec import Storable, fingerprint
from planum.core.study import Study
from planum.core.targets import Target
from planum.core.vote import pool
from planum.evaluation.centring import centred
from planum.heads.adjustment import AdjustedHead
from planum.heads.fusion import FittedFusion
from planum.io.cells import listing
from planum.io.tables import write_table
from planum.io.workspace import Workspace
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
            views[name] = FittedView(encoder, result.states.get(name, {}), head)
        return cls(views, result.fusions.get(main))


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(Storable):
    """Scores new recordings. Loading one runs no code from its folder.

    Attributes
    ----------
    source, views
        How the training study was prepared.
    layouts
        Of each member of the main system, in the fusion's order.
    observers
        A system per listener, or one under the empty name.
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

    def save(self, folder: str | Path) -> None:
        write_model(folder, "study", self)

    @classmethod
    def load(cls, folder: str | Path) -> "Model":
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
    ) -> Predictions:
        """Score a manifest's recordings, which need no labels.

        ``data`` overrides settings for reading them, such as ``query`` or ``columns``.
        ``output_dir`` gets ``predictions.csv``, ``subjects.csv`` and ``qc.csv``.
        """
        workspace = workspace or Workspace.at()
        study = self._study(manifest, data or {}, workspace)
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
        scores = self._scores(study, inputs, workspace.device)
        labelled = replace(study, table=study.table.assign(label=study.given(self.target_column)))
        predictions = Predictions.of(labelled, scores, self.target, np.full(len(study), ""))
        if self.simulated:
            log.warning("This model learned from a simulated study. Its scores mean nothing.")
            predictions = Predictions(predictions.table.assign(model="simulated"), self.target)
        if output_dir is not None:
            with claim(output_dir, predictions=fingerprint(predictions.table.to_csv())) as folder:
                write_table(study.qc_table(inputs.values()), folder / "qc.csv")
                write_table(predictions.by_subject(), folder / "subjects.csv")
                write_table(predictions.table, folder / "predictions.csv")
        return predictions

    def _study(self, manifest: str | Path, data: Mapping[str, Any], workspace: Workspace) -> Study:
        if foreign := set(data) - {setting.name for setting in fields(self.source)}:
            raise PlanumError(f"data.{min(foreign)} does not apply to this model's kind of study.")
        study = replace(self.source, **{"manifest": manifest, **data}).study(workspace)
        if study.is_time_series != ("" not in self.observers):
            given, trained = ("runs", "maps") if study.is_time_series else ("maps", "runs")
            raise PlanumError(f"{manifest} lists {given}, and this model learned from {trained}.")
        return study

    def _scores(
        self, study: Study, inputs: Mapping[str, Inputs], device: str
    ) -> dict[str, np.ndarray]:
        """``(1, row, output)`` for the main system and each of its views."""
        covariates = self.regressed_out.complete_matrix(study.covariates, study.column("subject"))
        observers = study.column("observer")
        new = ~np.isin(observers, list(self.observers))
        if new.any():
            log.warning(
                "New listeners get the mean score of the trained listeners' models, which no fold "
                "has tested. To score new people, train with data.across_listeners=true."
            )
        places, found = [], []
        for observer, system in self.observers.items():
            rows = np.flatnonzero(new | (observers == observer))
            views = np.full((1, len(rows), len(self.layouts), self.target.n_outputs), np.nan)
            for number, name in enumerate(self.layouts):
                view = system.views.get(name)
                if view and name in inputs and (has := inputs[name].present[rows]).any():
                    features = self._embed(name, view, inputs[name], rows[has], device)
                    theirs = None if covariates is None else covariates[rows[has]]
                    views[:, has, number] = view.head.scores(features, theirs)
            main = system.fusion.scores(views) if system.fusion else views[:, :, 0]
            places.append(rows)
            found.append([main, *np.moveaxis(views, 2, 0)])
        return {
            name: pool(np.concatenate(parts, axis=1), np.concatenate(places), len(study))
            for name, parts in zip(
                [self.main, *self.layouts], zip(*found, strict=True), strict=True
            )
        }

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
