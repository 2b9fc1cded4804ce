"""A parser per format. Each gives times in seconds, and (frame, [forward, up]) in mm by name."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from planum.core import limits
from planum.io.files import read_bytes
from planum.io.number_tables import read_numbers
from planum.io.tracks import TIME_ALIASES

Parsed = tuple[np.ndarray, dict[str, np.ndarray]]

_XRMB_PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")
_MOCHA_COILS = (("ui", "li", "ul", "ll", "tt"), ("tb", "td", "v", "unused", "bn"))
_MOCHA_CHANNELS = [f"{coil}_{axis}" for bank in _MOCHA_COILS for axis in "xy" for coil in bank]
# The suffixes of a sensor's two channels, and what brings them to mm with x forward.
_EST_AXES = {
    "mngu0": ("_py", "_pz", (-10, 10)),
    "Carstens": ("_x", "_z", (1, 1)),
    "MOCHA": ("_x", "_y", (-0.01, 0.01)),
}


def parse_table(path: Path) -> Parsed:
    """Our own table: ``time``, then ``NAME_x`` and ``NAME_z`` for each sensor."""
    table = read_numbers(
        path, lambda name: name == "time" or name.endswith(("_x", "_z")), ["time"], TIME_ALIASES
    )
    return table["time"].to_numpy(), _pair(list(table), table.to_numpy(float), "_x", "_z", (1, 1))


def parse_xrmb(path: Path) -> Parsed:
    """The X-ray microbeam's ``.txy``: microseconds, then micrometres."""
    rows = text_rows(read_bytes(path, limits.EMA_MB), 17)
    positions = np.where(rows[:, 1:] == 1e6, np.nan, rows[:, 1:] / 1e3).reshape(len(rows), -1, 2)
    return rows[:, 0] / 1e6, dict(zip(_XRMB_PELLETS, positions.swapaxes(0, 1), strict=True))


def parse_est(path: Path) -> Parsed:
    """An Edinburgh Speech Tools track, as in MOCHA and mngu0, or MOCHA's bare text form."""
    content = read_bytes(path, limits.EMA_MB)
    if content.startswith(b"EST_File"):
        names, rows = _est_track(content)
    else:
        names, rows = _MOCHA_CHANNELS, text_rows(content, 22)
    values = np.where(rows[:, 1:2] == 0, np.nan, rows[:, 2:])
    if len(names) == len(_MOCHA_CHANNELS) and not any(name.endswith("_x") for name in names):
        names = _MOCHA_CHANNELS
    paired = (_pair(names, values, *axes) for axes in _EST_AXES.values())
    return rows[:, 0], next(filter(None, paired), {})


def parse_carstens(path: Path) -> Parsed:
    """An AG501 ``.pos``, or an AG500's, which has no header. Sensors are named by channel."""
    content = read_bytes(path, limits.EMA_MB)
    start, n_channels, rate_hz = 0, 12, 200.0
    if content.startswith(b"AG50x"):
        start = int(content[:64].split(b"\n")[1])
        header = dict(re.findall(r"(\w+)=([\d.]+)", content[:start].decode("latin1")))
        n_channels, rate_hz = int(header["NumberOfChannels"]), float(header["SamplingFrequencyHz"])
    if (len(content) - start) % (28 * n_channels):
        raise ValueError(f"it ends within a frame of {n_channels} channels")
    values = np.frombuffer(content, "<f4", offset=start).reshape(-1, n_channels, 7).astype(float)
    values[(values[..., :3] == 0).all(2)] = np.nan  # An unplugged channel.
    sensors = {f"ch{index + 1}": values[:, index, [0, 2]] for index in range(n_channels)}
    return np.arange(len(values)) / rate_hz, sensors


def parse_mview(path: Path) -> Parsed:
    """The MATLAB struct array of HPRC and USC-TIMIT."""
    sensors = {name: each for name, each in mview_signals(path).items() if each[1].ndim == 2}
    if len({(rate_hz, len(signal)) for rate_hz, signal in sensors.values()}) != 1:
        raise ValueError("it has no sensors, or their rates or lengths differ")
    rate_hz, signal = next(iter(sensors.values()))
    # HPRC stores three angles after the position, and puts the lateral axis second.
    up = 2 if signal.shape[1] > 3 else 1
    positions = {name: each[:, [0, up]] for name, (_, each) in sensors.items()}
    return np.arange(len(signal)) / rate_hz, positions


def mview_signals(path: Path) -> dict[str, tuple[float, np.ndarray]]:
    """Each signal's rate and samples, by lower-case name. The sound is one of them."""
    content = io.BytesIO(read_bytes(path, limits.EMA_MB))
    variables: dict[str, Any] = scipy.io.loadmat(content, simplify_cells=True)
    for entries in variables.values():
        if isinstance(entries, list) and entries and {"NAME", "SRATE", "SIGNAL"} <= set(entries[0]):
            return {
                each["NAME"].lower(): (float(each["SRATE"]), np.asarray(each["SIGNAL"], float))
                for each in entries
            }
    raise ValueError("it has no struct array with NAME, SRATE and SIGNAL")


def text_rows(content: bytes | bytearray, n_columns: int) -> np.ndarray:
    """Rows of numbers, split at white space."""
    rows = [line.split() for line in bytes(content).rstrip(b"\x1a").splitlines()]
    for number, row in enumerate(rows, 1):
        if row and len(row) != n_columns:
            raise ValueError(f"row {number} has {len(row)} values, not {n_columns}")
    return np.array([row for row in rows if row], float).reshape(-1, n_columns)


def _est_track(content: bytearray) -> tuple[list[str], np.ndarray]:
    """The channels' names, and rows of a time, a flag and the channels."""
    if not (end := re.search(rb"EST_Header_End\r?\n", content)):
        raise ValueError("its header has no end")
    header = dict(re.findall(r"^(\w+)[ \t]+(\S+)", content[: end.start()].decode("latin1"), re.M))
    n_frames, n_channels = int(header["NumFrames"]), int(header["NumChannels"])
    has_flags, body = header.get("BreaksPresent") == "true", content[end.end() :]
    width = n_channels + (2 if has_flags else 1)
    if header["DataType"] == "ascii":
        values = text_rows(body, width).ravel()
    else:
        kind = ">f4" if header["ByteOrder"] == "10" else "<f4"
        values = np.frombuffer(body, kind, len(body) // 4).astype(float)
    if not 0 < len(values) == n_frames * width:
        raise ValueError(f"it holds {len(values) // width} frames of the {n_frames} it promises")
    rows = values.reshape(n_frames, width)
    names = [header.get(f"Channel_{index}", "").lower() for index in range(n_channels)]
    return names, rows if has_flags else np.insert(rows, 1, 1, axis=1)


def _pair(
    names: list[str], values: np.ndarray, forward: str, up: str, gain: tuple[float, float]
) -> dict[str, np.ndarray]:
    columns = {name: index for index, name in enumerate(names)}
    sensors = [name.removesuffix(forward) for name in names if name.endswith(forward)]
    return {
        name: values[:, [columns[name + forward], columns[name + up]]] * gain
        for name in sensors
        if name + up in columns
    }
