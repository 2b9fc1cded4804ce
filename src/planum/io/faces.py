"""Face tables: action units from OpenFace, py-feat and the like, and planum's own movements."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.cells import listing, name_key
from planum.io.notes import note, noting
from planum.io.number_tables import read_numbers
from planum.io.tracks import TIME_ALIASES, Track, assemble, frame_rate
from planum.io.video import picture_times

#: The channels that ``planum prepare`` writes. They are no action units.
MOVEMENTS = (
    "lips_apart",
    "jaw_open",
    "smile",
    "dimple",
    "lip_stretch",
    "lip_pucker",
    "lip_funnel",
    "lip_press",
    "upper_lip_up",
    "lower_lip_down",
    "chin_raise",
    "blink",
    "squint",
    "eyes_wide",
    "brow_lower",
    "inner_brow_raise",
    "outer_brow_raise",
)
HEAD_POSE = ("head_yaw_deg", "head_pitch_deg", "head_roll_deg")
#: What it writes of the camera: the picture's shorter side, and the face's height.
SIZES = ("picture_px", "size_px")
LANDMARKER = "MediaPipe's Face Landmarker"

_UNIT = re.compile(r"au_?(\d{1,2})(_?r|_intensity)?")
_TRACKING = (
    "frame",
    "face_id",
    "time",
    "confidence",
    "success",
    "time_ms",
    "face_score",
    "identity",
)
_ALIASES = {
    **dict.fromkeys(_TRACKING, ()),
    **TIME_ALIASES,
    "frame": ("frame_idx",),
    "time_ms": ("frame_time_in_ms", "timestamp_ms"),
}
_RATES_HZ = (1, 300)
# OpenFace itself gives up below about this, but now and then flags such a frame as a success.
_LEAST_CONFIDENCE = 0.75
_SCRUBBED = -100  # DAIC-WOZ's mark for frames that were removed for privacy.
_LARGEST_INTENSITY = 20
_PASSER_BY = 0.1  # A face in at most this share of the main face's frames is ignored.
_WEAKER = 0.1  # A detection that scores this much less than the best in its frame is false.


def read_face(
    path: str | Path,
    *,
    rate_hz: float | None = None,
    face_id: int | str | None = None,
    video: str | Path | None = None,
) -> Track:
    """Read one person's action units, named like "AU04" and sorted, or their `MOVEMENTS`.

    Parameters
    ----------
    rate_hz
        The video's frame rate. It is used only where the timestamps are absent or absurd.
    face_id
        Which face to read, in a file that follows several.
    video
        The file that was tracked, whose pictures give the frames their true times.
    """
    named = {*_TRACKING, *MOVEMENTS, *HEAD_POSE, *SIZES}
    frame = read_numbers(
        path, lambda name: name in named or _UNIT.fullmatch(name), (), _ALIASES, ["identity"]
    )
    if "time_ms" in frame:
        frame["time"] = frame.pop("time_ms") / 1000
    if "lips_apart" in frame:
        return _movements(frame, path)
    units = _units(frame, path)
    if frame.empty:
        raise PlanumError(f"{path} has a header and no frames.")
    empty = frame.columns[frame.isna().all()]
    if 0 < len(blank := empty.intersection(list(units))) < len(units):
        raise PlanumError(f"{path} has no values under {listing(blank)}. Track the video again.")
    frame = frame.drop(columns=empty.difference(list(units)))
    with noting() as notes:
        frame = _one_face(frame, face_id, path)
        times_s = _clock(frame, rate_hz, video, path)

    intensities = frame[list(units)].rename(columns=units)
    values = intensities.to_numpy()
    valid = _tracked(frame).to_numpy() & (values != _SCRUBBED).all(axis=1)
    if "success" not in frame:  # With the flag, a row of zeros is a face at rest.
        valid &= values.any(axis=1)
    if (absurd := (np.abs(values) > _LARGEST_INTENSITY) & valid[:, None]).any():
        row, unit = np.argwhere(absurd)[0]
        raise PlanumError(
            f"{path}, row {frame.index[row]}: {intensities.columns[unit]} is "
            f"{values[row, unit]:g}, and intensities run from 0 to 5. A spreadsheet may have lost "
            "the decimal points: use the tracker's own file."
        )
    zeros, ones = (np.count_nonzero((values == value) & valid[:, None]) for value in (0, 1))
    if zeros and ones and zeros + ones == valid.sum() * values.shape[1]:
        notes.append("its units are only ever 0 or 1, and were read as intensities")
    track = assemble(intensities, times_s, valid, path)
    return replace(track, notes=(*notes, *track.notes))


def is_landmarked(channels: Collection[str]) -> bool:
    """Whether these are channels of ``planum prepare``, and not action units."""
    return any(name in MOVEMENTS or name in HEAD_POSE for name in channels)


def _movements(frame: pd.DataFrame, path: str | Path) -> Track:
    """A table of ``planum prepare``. It holds one person, and a lost frame's cells are empty."""
    if "time" not in frame or frame.empty:
        raise PlanumError(f"{path} has no frames with a time. Run planum prepare again.")
    channels = frame[[name for name in (*MOVEMENTS, *HEAD_POSE) if name in frame]]
    track = assemble(channels, frame["time"].to_numpy(), _tracked(frame).to_numpy(), path)
    return replace(track, sizes=frame.filter(SIZES).median().dropna().to_dict())


def _units(frame: pd.DataFrame, path: str | Path) -> dict[str, str]:
    """Each intensity column's channel name."""
    found = [match for name in frame if (match := _UNIT.fullmatch(name))]
    found = [match for match in found if match[2]] or found  # Prefer AU04_r to AU04.
    if not found:
        raise PlanumError(
            f"{path} has no action-unit intensities, such as a column AU04_r. "
            "Run OpenFace's FeatureExtraction with -aus, or planum prepare on the video."
        )
    columns = {f"AU{int(match[1]):02d}": match[0] for match in found}
    return {columns[unit]: unit for unit in sorted(columns)}


def _tracked(frame: pd.DataFrame) -> pd.Series:
    tracked = (frame.get("success", 1) == 1) & (frame.get("confidence", 1) >= _LEAST_CONFIDENCE)
    return pd.Series(tracked, frame.index)


def _one_face(frame: pd.DataFrame, face_id: int | str | None, path: str | Path) -> pd.DataFrame:
    """The rows of ``face_id``, or else of the main face if the others are seen only briefly."""
    if "face_score" in frame and "frame" in frame:  # py-feat has a row for each detection.
        by_frame = frame.groupby("frame")["face_score"]
        weak = frame["face_score"] < by_frame.transform("max") - _WEAKER
        # What is there most of the time is a person, however unsure the detector is.
        if face_id in (None, "") and 0 < frame["frame"][weak].nunique() <= by_frame.ngroups / 2:
            note(f"a second, less certain face was ignored in {weak.sum()} of its rows")
            frame = frame[~weak]
    if face_id in (None, "") and "face_id" in frame and frame["face_id"].nunique(dropna=False) == 1:
        return frame
    ids = pd.Series("0", frame.index)
    if "face_id" in frame:
        codes, distinct = pd.factorize(frame["face_id"].fillna(0))
        ids = pd.Series(np.array([f"{face:.0f}" for face in distinct])[codes], frame.index)
    elif "identity" in frame and (face_id not in (None, "") or _is_crowded(frame)):
        ids = frame["identity"].fillna("none")  # Unless needed: it splits one person into many.
    seen = _tracked(frame).groupby(ids).sum().sort_values(ascending=False, kind="stable")
    faces = listing(f"{face} ({count} frames)" for face, count in seen.items())
    if face_id not in (None, ""):
        chosen = ids.isin([face for face in seen.index if name_key(face) == name_key(str(face_id))])
        if not chosen.any():
            raise PlanumError(f"{path} has no face_id {face_id}. It has: {faces}.")
        frame = frame[chosen]
        if "face_score" in frame and "frame" in frame:
            best = frame.sort_values("face_score", ascending=False, kind="stable")
            frame = best.drop_duplicates("frame").sort_index()
        return frame
    if len(seen) < 2:
        return frame
    if seen.iloc[1] > _PASSER_BY * seen.iloc[0]:
        raise PlanumError(
            f"{path} follows several faces: {faces}. Give the subject's in the manifest's "
            "face_id column, or crop the video to them and track it again."
        )
    note(f"the first of these faces was read ({faces})")
    return frame[ids == seen.index[0]]


def _is_crowded(frame: pd.DataFrame) -> bool:
    return "frame" in frame and frame["frame"].duplicated().mean() > _PASSER_BY / 2


def _clock(
    frame: pd.DataFrame, rate_hz: float | None, video: str | Path | None, path: str | Path
) -> np.ndarray:
    """The times of the video's pictures, or the timestamps, or frame numbers over the rate."""
    times_s = frame["time"].to_numpy() if "time" in frame else np.zeros(len(frame))
    implied_hz = frame_rate(times_s, path)
    numbered = "frame" in frame and frame["frame"].nunique() > 1
    counts = frame["frame"].to_numpy() if numbered else np.arange(len(frame), dtype=float)
    if not numbered and implied_hz == 1 and frame["time"].is_unique:  # They show dropped frames.
        counts = times_s - times_s.min()
    if numbered and "success" in frame and np.nanmin(counts) >= 1:
        counts = counts - 1  # OpenFace counts from 1, and the others from 0.
    if video and len(shown_s := picture_times(video)) > 1:
        # Trackers drop a last frame or two, and py-feat may take only every few.
        slack = 3 + 2 * np.diff(np.unique(counts)).max(initial=1) if numbered else 3
        if not (counts.min() >= 0 and 0 < len(shown_s) - counts.max() <= slack):
            note(f"its frames are not the video's {len(shown_s)}, so it keeps its own times")
        elif np.abs(shown_s[counts.astype(int)] - times_s).max() > np.diff(shown_s).mean() / 2:
            # OpenFace stamps frames at one fixed rate, whatever the video does.
            note("its frames take their times from the video")
            return shown_s[counts.astype(int)]
    if not implied_hz:
        fault = "its timestamps never change" if "time" in frame else "it has no timestamps"
    elif np.ptp(times_s - counts) == 0:
        fault = "its timestamps count frames, not seconds"
    elif not _RATES_HZ[0] <= implied_hz <= _RATES_HZ[1]:
        fault = f"its timestamps imply {implied_hz:g} frames a second"
    elif (far := np.abs(times_s) > 3600 * limits.RECORDING_HOURS.most).any():
        fault = f"its timestamp in row {frame.index[far][0]} is {times_s[far][0]:g} s"
    elif numbered and len(np.unique(times_s)) < 0.9 * len(np.unique(counts)):
        fault = "its timestamps stand still from frame to frame"
    else:
        return times_s
    if rate_hz is None:
        raise PlanumError(f"{path}: {fault}. Give the video's frame rate as data.face_rate_hz.")
    if not _RATES_HZ[0] <= rate_hz <= _RATES_HZ[1]:
        raise PlanumError(f"data.face_rate_hz is {rate_hz}. Use {_RATES_HZ[0]} to {_RATES_HZ[1]}.")
    note(f"{fault}, so {rate_hz:g} frames a second were assumed")
    return counts / rate_hz
