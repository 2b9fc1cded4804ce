"""One utterance's sensors under our names, checked for plausible anatomy."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from planum.core import limits
from planum.core.errors import PlanumError
from planum.functional.geometry import NEEDED_SENSORS, SENSORS
from planum.io.audio import read_audio
from planum.io.cells import listing
from planum.io.ema import formats
from planum.io.files import read_bytes, reading, suffix
from planum.io.tracks import frame_rate

PARSERS = {
    ".txy": (formats.parse_xrmb, "an X-ray microbeam track"),
    ".ema": (formats.parse_est, "an EST track"),
    ".mat": (formats.parse_mview, "an HPRC or USC-TIMIT file"),
    ".pos": (formats.parse_carstens, "an AG500 or AG501 file"),
}
_ALIASES = {
    "UL": ("upperlip",),
    "LL": ("lowerlip",),
    "TT": ("t1",),
    "TB": ("t2",),
    "TR": ("td", "t3"),
    "V": ("velum",),
}
# Where the first sensor usually lies from the second, in any mouth: an axis and a range in mm.
_ANATOMY = (
    ("UL", "LL", 1, "above", 4, 80),
    ("LL", "TT", 0, "in front of", 2, 80),
    ("TT", "TB", 0, "in front of", 2, 80),
)


@dataclass(frozen=True, eq=False)
class SensorTracks:
    """Sensor positions over one recording.

    Attributes
    ----------
    times_s
        (frame,), increasing.
    sensors
        (frame, [forward, up]) in mm, by the names in `planum.functional.geometry.SENSORS`. NaN
        where a sample is missing.
    """

    times_s: np.ndarray
    sensors: dict[str, np.ndarray]


def read_sensors(
    path: str | Path, sensors: Mapping[str, str | int | None] | None = None
) -> SensorTracks:
    """Read any articulography file. ``sensors`` maps our names to its names or channels."""
    path = Path(path)
    chosen = {ours.upper(): theirs for ours, theirs in (sensors or {}).items() if theirs}
    if unknown := sorted(set(chosen) - set(SENSORS)):
        raise PlanumError(f"data.sensors names {unknown[0]}. Choose from {listing(SENSORS)}.")
    times_s, found = read_all_sensors(path)
    named = {}
    for ours in SENSORS:
        theirs = str(chosen.get(ours, ours)).lower()
        names = (theirs, f"ch{theirs}") if ours in chosen else (theirs, *_ALIASES[ours])
        if name := next((name for name in names if name in found), None):
            named[ours] = found[name]
        elif ours in NEEDED_SENSORS or ours in chosen:
            raise PlanumError(
                f"{path} has no sensor {chosen.get(ours, ours)}. It has: "
                f"{listing(found, 24) or 'none'}. Say which is {ours}, as in data.sensors.{ours}=7."
            )
    _check_anatomy(named, path)
    return SensorTracks(times_s, named)


def read_all_sensors(path: Path) -> formats.Parsed:
    """Times, and every sensor under the file's own name for it, in lower case."""
    parse, kind = PARSERS.get(suffix(path), (formats.parse_table, "a table of sensors"))
    with reading(path, kind), np.errstate(all="ignore"):
        with path.open("rb") as file:
            if file.read(8) == b"EST_File":
                parse = formats.parse_est
        times_s, sensors = parse(path)
        if not (increasing := np.diff(times_s) > 0).all():
            raise ValueError(f"a time near frame {increasing.argmin() + 1} is absent or too early")
    if not 20 <= (rate_hz := frame_rate(times_s, path)) <= 5000:
        raise PlanumError(f"{path}: its times imply {rate_hz:g} Hz. Give time in seconds.")
    limits.RECORDING_HOURS.check(np.abs(times_s).max() / 3600, path)
    return times_s, {
        name.lower(): np.where((np.abs(each) < 1e5).all(1, keepdims=True), each, np.nan)
        for name, each in sensors.items()
    }


def read_palate(path: str | Path, beside: str | Path) -> np.ndarray:
    """A palate trace as (point, 2) in mm, from back to front.

    The file has two columns. Beside an XRMB track they are in micrometres, beside an EST track in
    mm with x growing backward, and else in mm with x forward.
    """
    gain = {".txy": (1e-3, 1e-3), ".ema": (-1, 1)}.get(suffix(Path(beside)), (1, 1))
    with reading(Path(path), "a palate trace"):
        points = formats.text_rows(read_bytes(Path(path)), 2) * gain
        if not (2 <= len(points) <= 10_000 and np.isfinite(points).all()):
            raise ValueError("it needs 2 to 10,000 points, all finite")
        if not 10 < np.ptp(points[:, 0]) < 200:
            raise ValueError(f"it would be {np.ptp(points[:, 0]):g} mm long")
    return points[np.argsort(points[:, 0], kind="stable")]


def read_sound(path: str | Path, rate_hz: int) -> np.ndarray:
    """`read_audio`, which also takes the sound inside a ``.mat``."""
    if suffix(Path(path)) != ".mat":
        return read_audio(path, rate_hz)
    with reading(Path(path), PARSERS[".mat"][1]):
        native_hz, samples = formats.mview_signals(Path(path))["audio"]
        if not (4_000 <= native_hz <= 384_000 and np.isfinite(samples).all() and samples.ndim == 1):
            raise ValueError("its sound is damaged")
        return soxr.resample(samples.astype(np.float32), native_hz, rate_hz)


def _check_anatomy(sensors: Mapping[str, np.ndarray], path: Path) -> None:
    for first, second, axis, words, least, most in _ANATOMY:
        gaps = (sensors[first] - sensors[second])[:, axis]
        gaps = gaps[np.isfinite(gaps)]
        if len(gaps) and not least <= (gap := np.median(gaps)) <= most:
            raise PlanumError(
                f"{path}: {first} lies {gap:.3g} mm {words} {second}, where {least} to {most} is "
                "expected. Check data.sensors, and that positions are in mm, x forward and z up."
            )
