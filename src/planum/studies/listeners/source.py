"""From a manifest of maps or runs, or an fMRIPrep folder, to a `Study`."""

import tempfile
from collections import deque
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.design import blocks_of
from planum.core.errors import PlanumError, Problems
from planum.core.study import Study
from planum.io.bids import list_fmriprep
from planum.io.cells import numbers
from planum.io.images import Image, open_image
from planum.io.labels import commonest_spelling
from planum.io.manifest import Manifest
from planum.io.notes import summary
from planum.io.query import select
from planum.io.tables import read_table
from planum.io.workspace import Workspace
from planum.studies.listeners.events import events_of_run, identify_stimuli
from planum.studies.listeners.grids import check_reaches, common_grid, distinct_grids
from planum.studies.listeners.regions import region_layouts
from planum.studies.listeners.settings import BrainSettings
from planum.studies.simulated.emotion import simulated_listeners
from planum.studies.speech.utterances import survey_sounds, whole_recording, with_utterances


@dataclass(frozen=True, kw_only=True)
class Listeners(BrainSettings):
    """Reads a manifest with ``image``, or with ``bold`` and ``events``, or an fMRIPrep folder.

    A map is one sample, and one model serves all people. In a run, each event is a sample, and
    each listener is an observer with a model of their own, unless ``across_listeners`` is set.
    There, ``target`` and ``query`` may also name columns of the events, whose ``trial_type`` is
    the default label.
    """

    def load(self, workspace: Workspace, *, thorough: bool = False) -> Study:
        if self.manifest is None:
            path, atlas = simulated_listeners(workspace, self.simulation)
            source = replace(self, manifest=path, atlas=self.atlas or atlas)
            return replace(source.load(workspace, thorough=thorough), simulated=True)
        path, problems = Path(self.manifest).expanduser().absolute(), Problems()
        with tempfile.TemporaryDirectory() as scratch:
            if path.is_dir():
                runs = list_fmriprep(path, self.space, self.bids_dir)
                runs.to_csv(path := Path(scratch) / "fMRIPrep's runs.csv", index=False)
            manifest, column, query = self._manifest(path, problems)
        images = _open_images(manifest, column, problems)
        for row, fault in zip(images, _decode(images, workspace) if thorough else (), strict=False):
            if fault:
                problems.add(f"{manifest.place(row)}: {fault}")
        notes = [*manifest.notes, *_orientation_notes(images)]
        layouts = {}
        if images and self.target:  # New recordings take their regions from the model.
            placed = {manifest.place(row): image for row, image in images.items()}
            try:
                layouts = region_layouts(self, placed, workspace)
                sizes = ", ".join(f"{name} {own.shape[1]:,}" for name, own in layouts.items())
                notes.append(f"Voxels per region: {sizes}.")
            except PlanumError as error:
                problems.add(str(error))
        if column == "image":
            if self.across_listeners:
                problems.add(
                    f"data.across_listeners is for runs, and {path.name} lists maps. One model "
                    "serves all people's maps in any case."
                )
            study = _maps(manifest, images, problems)
        else:
            study = self._runs(manifest, images, query, workspace, problems)
        problems.raise_any()
        n_labels = study.table["label"].nunique(dropna=False)
        if n_labels < (2 if self.target else 1):
            why = study.qc["reason"].max()
            raise PlanumError(
                f"{path.name}: {len(study)} usable samples with {n_labels} distinct labels are "
                f"too few. Check data.target and data.query.{f' Left out: {why}.' if why else ''}"
            )
        if self.target and not self.regression:
            notes += _rating_advice(study.table["label"], self.target)
        study = replace(study, source=self, notes=(*notes, *study.notes), regions=layouts)
        if self.across_listeners:
            if self.target and study.table["subject"].nunique() < 2:
                raise PlanumError(
                    f"data.across_listeners holds people out, and {path.name} has usable runs of "
                    f"only one, {study.table['subject'].iloc[0]}. Add other people's runs, or set "
                    "data.across_listeners=false to hold out this person's runs or blocks."
                )
            return _across_listeners(study)
        return self._with_stimuli(study, workspace) if "audio" in study.table else study

    def _with_stimuli(self, study: Study, workspace: Workspace) -> Study:
        """Each stimulus counts as a speaker of its own, since the events do not say who spoke."""
        paths, problems = list(filter(None, study.table["audio"].unique())), Problems()
        files = {f"stim_file {number}": (path, "") for number, path in enumerate(paths, 1)}
        sounds = survey_sounds(files, workspace, problems)
        problems.raise_any()
        recordings = {
            path: whole_recording(row, path, str(row), "", sound)
            for row, (path, sound) in enumerate(zip(paths, sounds, strict=True))
            if sound
        }
        by_row = [recordings.get(path) for path in study.table["audio"]]
        speech = with_utterances(study, by_row, self.window_s)
        return replace(speech, source=replace(self, window_s=speech.window_s))

    def _manifest(self, path: Path, problems: Problems) -> tuple[Manifest, str, str | None]:
        """The manifest, its column of images, and the query if it is about events instead."""
        aliases = {name: [self.columns.get(name, name)] for name in ("image", "bold")}
        peek = read_table(path, aliases=aliases)
        found = [name for name in aliases if name in peek and any(peek[name])]
        if len(found) != 1:
            raise PlanumError(
                f"{path.name} must have either an image column of maps, or a bold column of runs. "
                f"It has {'both' if found else 'neither'}."
            )
        runs, event_query = found == ["bold"], self.query
        with suppress(PlanumError):
            if self.query and runs:
                select(peek, self.query, path)
            event_query = None
        of_events = ("onset", "duration", "trial_type", "stim_file", "label") if runs else ()
        of_runs = replace(
            self,
            target=None if runs else self.target,
            query=None if event_query else self.query,
            columns={ours: name for ours, name in self.columns.items() if ours not in of_events},
        )
        return of_runs.read_manifest(path, problems), found[0], event_query

    def _runs(
        self,
        manifest: Manifest,
        images: Mapping[Hashable, Image],
        query: str | None,
        workspace: Workspace,
        problems: Problems,
    ) -> Study:
        listed = manifest.table
        # A run's number serves as its name unless it recurs, as it does in a second session.
        named = "run" in listed and all(listed["run"])
        names = listed["run" if named and not listed.duplicated(["subject", "run"]).any() else "id"]
        parts, qc = [], {}
        for row, image in images.items():
            with problems.at(manifest.place(row)):
                run = {**listed.loc[row], "run": names[row]}
                *part, qc[row] = events_of_run(self, run, image, manifest.path.parent, query)
                parts.append(part)
        if not parts:
            problems.raise_any()
        table, covariates = (
            pd.concat(each, ignore_index=True) for each in zip(*parts, strict=True)
        )
        if not self.regression:
            table["label"] = commonest_spelling(table["label"])
        for column in covariates.columns.difference(["subject", "id", "run", "label"]):
            with suppress(PlanumError):
                covariates[column] = numbers(covariates[[column]].fillna(""), column, manifest.path)
        table, notes = identify_stimuli(table, manifest, workspace.cache, problems)
        runs = table.groupby("observer")["recording"].transform(lambda own: pd.factorize(own)[0])
        confounds = pd.DataFrame({"run": runs.astype(float), "time_in_run": table["onset_s"]})
        for column in table.filter(regex="^head_"):
            confounds[column] = table.pop(column)
        report = _qc(manifest, qc)
        if n_partly := report["reason"].str.contains(r"^\d+ event").sum():
            notes.append(f"Events were left out of {n_partly} of the runs: see qc.csv.")
        notes += [*filter(None, report["note"].dropna().unique()), *summary(report)]
        return Study(
            table=table, covariates=covariates, confounds=confounds, qc=report, notes=tuple(notes)
        )


def _maps(manifest: Manifest, images: Mapping[Hashable, Image], problems: Problems) -> Study:
    for row, image in images.items():
        if image.n_scans > 1:
            problems.add(
                f"{manifest.place(row)}: {image.path} holds {image.n_scans} volumes, and an image "
                "is one map. List a run under bold, with its events."
            )
    rows = manifest.table.loc[list(images)].reset_index(drop=True)
    table = rows[["id", "subject", "label", "image", *rows.columns.intersection(["visit"])]]
    grids, numbers = distinct_grids(images.values())
    confounds, notes = pd.DataFrame(), []
    if len(grids) > 1:
        confounds["grid"] = [str(grids[number]) for number in numbers]
        notes.append(
            f"The maps lie on {len(grids)} grids, and were resampled to one. Their own grid is "
            "scored as a confound."
        )
    return Study(
        table=table.assign(observer="", item=rows["id"], recording=rows["id"]),
        covariates=rows,
        confounds=confounds,
        notes=tuple(notes),
        qc=_qc(manifest, {row: {"status": "used", "samples": 1, "reason": ""} for row in images}),
    )


def _rating_advice(labels: pd.Series, target: str) -> list[str]:
    """Numbers may be codes, so they are refused only if they could not serve as classes."""
    values = pd.to_numeric(labels.str.replace(",", "."), errors="coerce")
    if values.isna().any() or values.nunique() < 4:
        return []
    advice = (
        f"{target} holds {values.nunique()} different numbers, from {values.min():g} to "
        f"{values.max():g}, and each would be a class. If it is a rating, set data.regression=true."
    )
    if values.value_counts().min() == 1:
        raise PlanumError(f"{advice} As classes, each needs more than one sample.")
    return [advice]


def _across_listeners(study: Study) -> Study:
    """Events as samples of their people, like maps. Those of one block are permuted together."""
    table = study.table
    own = table["recording"] + "_" + (table.groupby("recording").cumcount() + 1).map("{:03}".format)
    blocks = blocks_of(replace(study, table=table.assign(item=own)))
    notes = ["One model serves all listeners, and people are held out."]
    if "audio" in table:
        notes.append("The stimuli's sound is not used, since other listeners heard the same ones.")
    table = table.assign(id=own, observer="", item=own.groupby(blocks).transform("first"))
    table = table.drop(columns=["onset_s", "offset_s", "audio"], errors="ignore")
    return replace(study, table=table, notes=(*study.notes, *notes))


def _open_images(manifest: Manifest, column: str, problems: Problems) -> dict[Hashable, Image]:
    """The images by row, if they can be brought to one grid."""
    images: dict[Hashable, Image] = {}
    needed = ["bold", "events"] if column == "bold" else [column]
    for row, paths in manifest.table.reindex(columns=needed, fill_value="").iterrows():
        with problems.at(manifest.place(row)):
            if all(paths):
                images[row] = open_image(paths[column])
    if not images:
        problems.raise_any()
        raise PlanumError(
            f"No selected row of {manifest.path.name} names its {' and '.join(needed)}."
        )
    grid, usable = common_grid(images.values()), {}
    for row, image in images.items():
        with problems.at(manifest.place(row)):
            check_reaches(image, grid, "the study")
            usable[row] = image
    return usable


def _decode(images: Mapping[Hashable, Image], workspace: Workspace) -> list[PlanumError | None]:
    return workspace.workers.map(_fault, list(images.values()), "Checking the images")


def _fault(image: Image) -> PlanumError | None:
    try:
        deque(image.volumes(), maxlen=0)
    except PlanumError as error:
        return error
    return None


def _orientation_notes(images: Mapping[Hashable, Image]) -> list[str]:
    bare = sum(image.space == "analyze" for image in images.values())
    note = f"{bare} Analyze images store no orientation. As in SPM, x runs from right to left."
    return [note] if bare else []


def _qc(manifest: Manifest, rows: Mapping[Hashable, Mapping[str, object]]) -> pd.DataFrame:
    absent = {"status": "left out", "samples": 0, "reason": "a file is not named"}
    listed = manifest.table[["id", "subject"]]
    found = pd.DataFrame([rows.get(row, absent) for row in listed.index], listed.index)
    unlabelled = manifest.left_out.assign(status="left out", samples=np.int64(0))
    return pd.concat([listed.join(found), unlabelled], ignore_index=True)
