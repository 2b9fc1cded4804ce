"""``planum prepare``: a manifest of raw recordings in, and one that trains out."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import pandas as pd

from planum.core.errors import PlanumError, Problems, require
from planum.io.files import locate
from planum.io.ledger import Ledger, ledger_over
from planum.io.manifest import FILE_COLUMNS, Manifest, read_manifest
from planum.io.tables import write_table
from planum.io.workspace import Workspace
from planum.storage.outputs import claim
from planum.tracking import weights
from planum.tracking.faces import add_faces
from planum.tracking.hearing import onnx_runtime
from planum.tracking.monologues import check_monologues
from planum.tracking.review import write_review
from planum.tracking.rows import Row, file_names
from planum.tracking.turns import add_audio, add_turns, keep_turns, named_voice

log = logging.getLogger(__name__)

#: Only this command takes these for files. In a study, ``interviewer`` may well hold names.
_RAW = ("video", "interviewer")
_FILLED = ("audio", "face", "turns", "speaker")
_VOICE_WEIGHTS = (weights.SEGMENTATION, weights.VOICEPRINTS)


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """Finds the subject's face and turns in each recording. It reads no label.

    Parameters
    ----------
    manifest
        A table with ``subject``, and ``video`` or ``audio``. ``interviewer`` may name a clip of
        the interviewer's voice, and ``speaker`` and ``face_id`` overrule what would be chosen.
    query, columns
        As for `planum.studies.source.Source`.
    single_speaker
        Only the subject speaks, so no turns are needed.
    """

    manifest: str | Path
    query: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    single_speaker: bool = False

    def run(self, output_dir: str | Path, workspace: Workspace | None = None) -> pd.DataFrame:
        """Write ``manifest.csv``, ``qc.csv`` and ``review.html``, and return the second's rows."""
        workspace, manifest = workspace or Workspace.at(), self._read()
        with claim(output_dir, command="prepare") as folder:
            target = folder.resolve() / "manifest.csv"
            ledger = cast(Ledger, ledger_over(target))
            # A prepared manifest may be corrected and prepared again, as its cells are all kept.
            in_place = manifest.path.resolve() == target and target in ledger.files
            if in_place and self.query:
                raise PlanumError(f"data.query would drop rows from {target}. Remove the query.")
            if not in_place:
                ledger.require_free(target)
            rows = _rows(manifest, ledger)
            self._fill(rows, folder, workspace)
            prepared = _prepared(manifest, rows)
            if not in_place:  # Sound that cannot be read would stop the training.
                prepared["audio"] = [row.filled.get("audio", "") for row in rows]
            with ledger.lifted() if in_place else nullcontext():
                write_table(prepared, target)
            qc = pd.DataFrame([_qc_row(row) for row in rows], dtype=object)
            write_table(qc, folder / "qc.csv")
            write_review(folder / "review.html", rows, manifest.path)
        return qc

    def _read(self) -> Manifest:
        problems = Problems()
        manifest = read_manifest(
            self.manifest, target=None, query=self.query, columns=self.columns, problems=problems
        )
        if not {"video", "audio"} & set(manifest.table):
            problems.add(
                f"{manifest.path.name} has no video or audio column. Add one, or map yours, as in "
                "+data.columns.video=film."
            )
        for column in manifest.table.columns.intersection(_RAW):
            paths = dict.fromkeys(manifest.table.index, "")
            for row, name in manifest.cells[column].items():
                with problems.at(f"{manifest.place(row)}, {column}"):
                    paths[row] = name and str(locate(name, manifest.path.parent))
            manifest.table[column] = pd.Series(paths, dtype=str)
        problems.raise_any()
        return manifest

    def _fill(self, rows: Sequence[Row], folder: Path, workspace: Workspace) -> None:
        raw = [row for row in rows if row["audio"] or row["video"]]
        for row in rows:
            if not any(row[column] for column in ("video", "audio", "face", "tract")):
                row.faults.append("The row names no video or audio.")
        unseen = [row for row in raw if row["video"] and not row["face"]]
        unheard = [row for row in raw if not (row["turns"] or self.single_speaker)]
        # Whatever is missing shows now, and not after hours of work.
        kept = workspace.cache.folder / "weights"
        face_weights = []
        if unseen:
            require("ai_edge_litert", "prepare")
            face_weights = [w.fetch(kept) for w in (weights.FACE_DETECTOR, weights.FACE_LANDMARKER)]
        voice_weights = _voice_weights(unheard, kept) if unheard else {}

        add_audio(raw, workspace)
        for row in raw:
            if row["turns"]:
                keep_turns(row)
        sounding = [row for row in unheard if "audio" in row.filled]
        if missing := " and ".join(w.name for w in _VOICE_WEIGHTS if w not in voice_weights):
            for row in sounding:
                row.faults.append(f"Without {missing} in PLANUM_MODELS, no turns were found.")
        else:
            add_turns(sounding, list(voice_weights.values()), folder, workspace)
        add_faces(unseen, face_weights, folder, workspace)
        turnless = [row for row in unheard if row.filled and "turns" not in row.filled]
        check_monologues(turnless, voice_weights.get(weights.SEGMENTATION), folder, workspace)


def _voice_weights(rows: Sequence[Row], folder: Path) -> dict[weights.Weights, Path]:
    """Those that can be had. If a row names its voice, all must be, or that choice is lost."""
    onnx_runtime()
    found = {}
    for each in _VOICE_WEIGHTS:
        try:
            found[each] = each.fetch(folder)
        except PlanumError as error:
            if any(named_voice(row) is not None for row in rows):
                raise
            log.warning(f"{error} Until then, voices are not told apart.")
    return found


def _rows(manifest: Manifest, ledger: Ledger) -> list[Row]:
    """In a manifest that was prepared before, the folder's own files are made again."""
    names, rows = file_names(manifest.table["id"].to_dict()), []
    for number, cells in manifest.table.to_dict("index").items():
        given = {c: Path(cells[c]) for c in ("face", "turns") if cells.get(c)}
        redone = {column: "" for column, file in given.items() if ledger.wrote(file)}
        rows.append(Row(number, names[number], cells | redone))
    return rows


def _prepared(manifest: Manifest, rows: Sequence[Row]) -> pd.DataFrame:
    """The given cells as they were typed, but with paths that hold from any folder."""
    table = manifest.cells.copy()
    for column in table:
        if column in (*FILE_COLUMNS, *_RAW):
            table[column] = manifest.table[column]
        elif table[column].str.fullmatch(r"|.+\.[A-Za-z]\w{1,7}").all():
            table[column] = _located(table[column], manifest.path.parent)
        elif manifest.table.dtypes.get(column) == "float" and table[column].str.contains(",").any():
            table[column] = manifest.table[column]  # Its file's separator no longer tells the mark.
    for column in _FILLED:
        table[column] = [row.filled.get(column, row[column]) for row in rows]
    return table[list(dict.fromkeys(["id", *table]))]


def _located(names: pd.Series, folder: Path) -> pd.Series:
    """A column of the user's own files, such as ``data.tables`` reads. Any other is kept."""
    try:
        return names.map(lambda name: name and str(locate(name, folder)))
    except PlanumError:
        return names


def _qc_row(row: Row) -> dict[str, object]:
    about = {"id": row["id"], "subject": row["subject"], "status": row.status, "reason": row.reason}
    return about | {"duration_s": round(row.duration_s, 1)} | row.measures
