"""From each row's video to a table of the subject's face."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.cache import Arrays
from planum.io.media import picture_times
from planum.io.workspace import Workspace
from planum.tracking.folder import Folder
from planum.tracking.following import follow
from planum.tracking.landmarker import CHANNELS, MARGIN
from planum.tracking.people import People, sightings_of
from planum.tracking.rows import Face, Row, cached, load, parts_s

#: A video is followed in parts of this length, each a job of its own.
PART_S = 30.0
_SHOWN_FACES, _SHOWN_THUMBNAILS = 6, 6
_LEAST_TRACKED = 0.5


def add_faces(
    rows: Sequence[Row], weights: Sequence[Path], folder: Folder, workspace: Workspace
) -> None:
    """Write each row's table, and fill in its ``face``. The subject's speech helps to choose."""
    measured = cached({r: [(_extent, Path(r["video"]))] for r in rows}, workspace, "Opening videos")
    jobs = {}
    for row, (entry,) in measured.items():
        row.duration_s = max(row.duration_s, last_s := float(load(entry)["last_s"]))
        video = (follow, *weights, Path(row["video"]))
        jobs[row] = [(*video, *part, None) for part in parts_s(last_s, PART_S)]
    followed = cached(jobs, workspace, "Following faces")

    again, redone = {}, {}
    for row, entries in followed.items():
        with row.noting_faults():
            people = People.of([load(entry) for entry in entries])
            if chosen := _choose(row, people):
                redone[row] = people.unmeasured(chosen)
                again[row] = [(*jobs[row][n][:-1], focus) for n, focus in redone[row].items()]
    for row, entries in cached(again, workspace, "Following the subjects").items():
        chosen = [face.number for face in row.faces if face.chosen]
        focused = dict(zip(redone[row], map(load, entries), strict=True))
        table = _table([load(entry) for entry in followed[row]], chosen, focused)
        with row.noting_faults():
            _write(row, table, folder)


def _extent(video: Path) -> Arrays:
    times_s = picture_times(video)
    if len(times_s) < 2:
        raise PlanumError(f"{video} holds no moving pictures. List a sound file under audio.")
    limits.RECORDING_HOURS.check(times_s[-1] / 3600, video)
    return {"last_s": times_s[-1]}


def _choose(row: Row, people: People) -> list[int]:
    """The manifest's ``face_id``, or else the subject if that is clear. Notes the faces to show."""
    if not people.thumbnails:
        raise PlanumError(f"No face was found in {row['video']}.")
    chosen = [int(number) for number in re.findall(r"(?<![\d.])\d+", row["face_id"])]
    if not row["face_id"]:
        subject = people.subject(row.own_speech, row.other_speech)
        chosen = [subject] if subject else []
        if not subject:
            row.doubts.append("No face is clearly the subject's. Give its number as face_id.")
    elif not chosen or not set(chosen) <= set(people.thumbnails):
        chosen = []
        row.doubts.append(
            f"face_id is {row['face_id']}, and the video's faces are numbered from 1 to "
            f"{len(people.thumbnails)}. Correct it."
        )
    row.measures |= {"faces": len(people.thumbnails), "face_id": "+".join(map(str, chosen))}
    row.faces = [
        Face(number, number in chosen, people.in_view(number), _spread(thumbnails))
        for number, thumbnails in people.thumbnails.items()
        if number <= _SHOWN_FACES or number in chosen
    ]
    return chosen


def _spread(thumbnails: list[bytes]) -> list[bytes]:
    places = np.linspace(0, len(thumbnails) - 1, _SHOWN_THUMBNAILS).round().astype(int)
    return [thumbnails[place] for place in np.unique(places)]


def _table(
    parts: Sequence[Mapping[str, np.ndarray]],
    chosen: Sequence[int],
    focused: Mapping[int, Mapping[str, np.ndarray]],
) -> pd.DataFrame:
    """A row for each picture. ``focused`` has the parts that were followed a second time."""
    sightings = People.of(parts).sightings
    own = dict(list(sightings[sightings["person"].isin(chosen)].groupby("part")))
    tables = []
    for number, part in enumerate(parts):
        seen = (
            sightings_of(focused[number]) if number in focused else own.get(number, sightings[:0])
        )
        seen = seen[seen["lead"] == 1].set_index("frame").reindex(range(len(part["times_s"])))
        about = {
            "time": part["times_s"],
            "success": seen["side"].notna().astype(int),
            "picture_px": part["picture_px"].round().astype(int),
            "size_px": (seen["side"] / MARGIN).round(),
        }
        tables.append(pd.DataFrame(about).join(seen[list(CHANNELS)]))
    return pd.concat(tables, ignore_index=True).rename_axis("frame")


def _write(row: Row, table: pd.DataFrame, folder: Folder) -> None:
    name = f"faces/{row.name}.csv"
    # Significant digits rather than decimals, since some channels move only by thousandths.
    text = table.astype({"time": str}).to_csv(float_format="%.5g", lineterminator="\n")
    folder.write(name, text.encode())
    row.filled["face"] = name
    tracked = table["success"].mean()
    row.measures |= {"frames": len(table), "face_tracked": round(tracked, 3)}
    if tracked < _LEAST_TRACKED:
        row.faults.append(
            f"The subject's face is tracked in only {tracked:.0%} of the frames. If it has several "
            "numbers, give them all as face_id, as in 1+3."
        )
