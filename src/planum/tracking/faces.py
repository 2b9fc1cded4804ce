"""From each row's video to a table of the subject's face."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.cache import Arrays
from planum.io.video import picture_times
from planum.io.workspace import Workspace
from planum.studies.speech import spans
from planum.tracking.following import follow
from planum.tracking.landmarker import CHANNELS, MARGIN
from planum.tracking.people import People, sightings_of
from planum.tracking.rows import Face, Row, cached, load, parts_s, update

#: A video is followed in parts of this length, each a job of its own.
PART_S = 30.0
_SHOWN_FACES, _SHOWN_THUMBNAILS = 6, 6
_LEAST_TRACKED = 0.5


def add_faces(
    rows: Sequence[Row], weights: Sequence[Path], folder: Path, workspace: Workspace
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
    tables = {}
    for row, entries in cached(again, workspace, "Following the subjects").items():
        chosen = [face.number for face in row.faces if face.chosen]
        tables[row] = [
            (_table, followed[row], chosen, list(zip(redone[row], entries, strict=True)))
        ]
    for row, (entry,) in cached(tables, workspace, "Writing face tables").items():
        with row.noting_faults():
            _write(row, load(entry), folder)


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
    entries: Sequence[Path], chosen: Sequence[int], focused: Sequence[tuple[int, Path]]
) -> Arrays:
    """A CSV with a row for each picture. ``focused`` has the parts that were followed again."""
    parts = [load(entry) for entry in entries]
    sightings = People.of(parts).sightings
    own = dict(list(sightings[sightings["person"].isin(chosen)].groupby("part")))
    own |= {number: sightings_of(load(entry)) for number, entry in focused}
    tables = []
    for number, part in enumerate(parts):
        seen = own.get(number, sightings[:0])
        seen = seen[seen["lead"] == 1].set_index("frame").reindex(range(len(part["times_s"])))
        about = {
            "time": part["times_s"],
            "success": seen["side"].notna().astype(int),
            "picture_px": part["picture_px"].round().astype(int),
            "size_px": (seen["side"] / MARGIN).round(),
        }
        tables.append(pd.DataFrame(about).join(seen[list(CHANNELS)]))
    table = pd.concat(tables, ignore_index=True).rename_axis("frame")
    # Significant digits rather than decimals, since some channels move only by thousandths.
    text = table.astype({"time": str}).to_csv(float_format="%.5g", lineterminator="\n")
    return {
        "csv": np.frombuffer(text.encode(), np.uint8),
        "times_s": table["time"].to_numpy(),
        "success": table["success"].to_numpy(bool),
    }


def _write(row: Row, table: Mapping[str, np.ndarray], folder: Path) -> None:
    update(folder, name := f"faces/{row.name}.csv", table["csv"].tobytes())
    row.filled["face"], success = name, table["success"]
    row.measures |= {"frames": len(success), "face_tracked": round(success.mean(), 3)}
    # A call may show only whoever speaks.
    spoken = spans.holder(
        spans.NONE if row.own_speech is None else row.own_speech, table["times_s"]
    )
    tracked = success[spoken >= 0].mean() if (spoken >= 0).any() else success.mean()
    if tracked < _LEAST_TRACKED:
        row.faults.append(
            f"The subject's face is tracked only {tracked:.0%} of the time. If it has several "
            "numbers, give them all as face_id, as in 1+3."
        )
