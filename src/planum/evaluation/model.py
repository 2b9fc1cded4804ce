"""The main system refitted on all the data, stored as JSON and tensors, to score new people."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from planum import __version__
from planum.core.covariates import Coding
from planum.core.errors import PlanumError
from planum.core.inputs import Inputs, Layout
from planum.core.predictions import Predictions
from planum.core.spec import Storable, fingerprint, from_spec, to_spec
from planum.core.study import Study
from planum.encoders.base import EncoderFactory
from planum.evaluation.qc import qc_table
from planum.evaluation.runs import claim
from planum.evaluation.tabulate import tabulate
from planum.heads.fusion import Fuser
from planum.heads.stacker import Scorer
from planum.heads.vote import pool
from planum.io.atomic import atomic, write_text
from planum.io.tables import write_table
from planum.io.workspace import Workspace
from planum.studies.source import Source
from planum.training.fold import embed
from planum.views.base import Branch, View

FORMAT = 1

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class FittedBranch(Storable):
    encoder: EncoderFactory
    state: Mapping[str, np.ndarray]
    scorer: Scorer


@dataclass(frozen=True, eq=False)
class FittedSystem(Storable):
    """One observer's branches and their fuser."""

    branches: Mapping[str, FittedBranch]
    fuser: Fuser | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(Storable):
    """Scores new recordings. Loading one builds only planum's own classes, and runs no code.

    Attributes
    ----------
    source, views
        How the training study was prepared.
    layouts
        Of each branch of the main system, in the fuser's order.
    observers
        A system per listener, or one under the empty name.
    """

    source: Source
    views: Mapping[str, View]
    layouts: Mapping[str, Layout]
    main: str
    target: str
    classes: tuple[str, ...]
    observers: Mapping[str, FittedSystem]
    regressed_out: Coding
    simulated: bool

    def save(self, folder: str | Path) -> None:
        arrays: dict[str, np.ndarray] = {}
        described = {"format": FORMAT, "kind": "study", "planum": __version__}
        described["model"] = to_spec(self, arrays)
        with atomic(Path(folder) / "tensors.safetensors") as draft:
            save_file(arrays, draft)
        write_text(Path(folder) / "model.json", json.dumps(described, indent=1))

    @classmethod
    def load(cls, folder: str | Path) -> "Model":
        described = read_description(folder)
        try:
            return from_spec(described["model"], load_file(Path(folder) / "tensors.safetensors"))
        except (OSError, SafetensorError, KeyError, TypeError, ImportError) as error:
            raise PlanumError(
                f"{folder} is not a whole model ({error!r}). Copy the run's model folder again."
            ) from error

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
        branches: dict[str, Branch] = {}
        for name, view in self.views.items():
            branches |= view.branches(name, study, workspace, self.layouts)
        branches = {n: b for n, b in branches.items() if b.inputs.present.any()}
        if not branches:
            raise PlanumError(
                f"{manifest} has nothing that this model can score: it needs "
                f"{' or '.join(self.layouts)}. Give the file columns that it was trained on."
            )
        scores = self._scores(study, branches, workspace.device)
        labelled = replace(study, table=study.table.assign(label=study.given(self.target)))
        predictions = tabulate(labelled, scores, self.classes, np.full(len(study), ""))
        if self.simulated:
            log.warning("This model learned from a simulated study. Its scores mean nothing.")
            predictions = Predictions(predictions.table.assign(model="simulated"), self.classes)
        if output_dir is not None:
            with claim(output_dir, predictions=fingerprint(predictions.table.to_csv())) as folder:
                write_table(qc_table(study, branches), folder / "qc.csv")
                write_table(predictions.by_subject(), folder / "subjects.csv")
                write_table(predictions.table, folder / "predictions.csv")
        return predictions

    def _study(self, manifest: str | Path, data: Mapping[str, Any], workspace: Workspace) -> Study:
        if foreign := set(data) - {setting.name for setting in fields(self.source)}:
            raise PlanumError(f"data.{min(foreign)} does not apply to this model's kind of study.")
        study = replace(self.source, **{"manifest": manifest, **data}).load(workspace)
        if study.is_time_series != ("" not in self.observers):
            given, trained = ("runs", "maps") if study.is_time_series else ("maps", "runs")
            raise PlanumError(f"{manifest} lists {given}, and this model learned from {trained}.")
        return study

    def _scores(
        self, study: Study, branches: Mapping[str, Branch], device: str
    ) -> dict[str, np.ndarray]:
        """``(1, row, class)`` for the main system and each of its views."""
        covariates = self.regressed_out.complete_matrix(study.covariates, study.column("subject"))
        observers = study.column("observer")
        new = ~np.isin(observers, list(self.observers))
        if new.any():
            log.warning("New listeners get the mean score of the trained listeners' systems.")
        places, found = [], []
        for observer, system in self.observers.items():
            rows = np.flatnonzero(new | (observers == observer))
            views = np.full((1, len(rows), len(self.layouts), len(self.classes) or 1), np.nan)
            for number, name in enumerate(self.layouts):
                if name in branches and name in system.branches:
                    inputs, fitted = branches[name].inputs, system.branches[name]
                    has = inputs.present[rows]
                    if has.any():
                        features = self._embed(name, fitted, inputs, rows[has], device)
                        theirs = None if covariates is None else covariates[rows[has]]
                        views[:, has, number] = fitted.scorer.scores(features, theirs)
            main = system.fuser.scores(views) if system.fuser else views[:, :, 0]
            places.append(rows)
            found.append([main, *np.moveaxis(views, 2, 0)])
        return {
            name: pool(np.concatenate(parts, axis=1), np.concatenate(places), len(study))
            for name, parts in zip(
                [self.main, *self.layouts], zip(*found, strict=True), strict=True
            )
        }

    def _embed(
        self, name: str, fitted: FittedBranch, inputs: Inputs, rows: np.ndarray, device: str
    ) -> np.ndarray:
        trained, given = self.layouts[name], inputs.layout
        if (trained.shape, trained.channels) != (given.shape, given.channels):
            raise PlanumError(
                f"The model's {name} view was trained on {trained.channels or trained.shape}, "
                f"but these recordings give {given.channels or given.shape}."
            )
        encoder = fitted.encoder(trained, len(self.classes) or 1)
        if fitted.state:
            encoder.restore(fitted.state)
        return embed(encoder, inputs, rows, device)


def read_description(folder: str | Path) -> dict[str, Any]:
    """A model folder's ``model.json``, in a format that this version reads."""
    path = Path(folder) / "model.json"
    try:
        described = json.loads(path.read_bytes())
        version = described["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PlanumError(f"{path} is missing or damaged. Give a run's model folder.") from error
    if version != FORMAT:
        raise PlanumError(
            f"{path} has format {version}, and this planum reads {FORMAT}. Upgrade it."
        )
    return described
