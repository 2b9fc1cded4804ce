"""Sound files: any rate or channel count in, mono float32 at the rate asked for out."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
import soxr

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.files import reading

# libsndfile reads the rest. It can open MP3 too, but clicks wherever it seeks in one.
_FFMPEG_SUFFIXES = (".mp3", ".m4a", ".mp4", ".mov")
# Playlists are left out, since they make FFmpeg open other files and addresses.
_FFMPEG_FORMATS = "mp3,mov,wav"
_LOWEST_RATE_HZ = 4000
_BLOCK_S = 30
_FILTER_MARGIN_S = 0.05
_DECODER_MARGIN_S = 0.5

Read = Callable[[int, int], np.ndarray]


class AudioInfo(NamedTuple):
    rate_hz: int
    n_channels: int
    duration_s: float


def audio_info(path: str | Path) -> AudioInfo:
    """The rate, channel count and length of a sound file, without decoding it."""
    with _open(Path(path)) as (info, _):
        return info


def read_audio(path: str | Path, rate_hz: int, *, channel: int | str | None = None) -> np.ndarray:
    """A whole recording as mono float32 at ``rate_hz``.

    ``channel`` counts from 1, or is "left" or "right". Without it, the channels are averaged.
    """
    return next(read_spans(path, [(0, math.inf)], rate_hz, channel=channel))


def read_spans(
    path: str | Path,
    spans_s: Iterable[Sequence[float]] | np.ndarray,
    rate_hz: int,
    *,
    channel: int | str | None = None,
) -> Iterator[np.ndarray]:
    """Each (start, stop) span as that slice of `read_audio`, decoding only what it needs.

    As with any slice, a span that passes the end of the recording comes back shorter.
    """
    path, rate_hz = Path(path), int(rate_hz)
    with _open(path) as (info, read):
        mono = partial(_mono, read, path, _channel_index(channel, info.n_channels, path))
        step = _BLOCK_S * rate_hz
        for span_s in spans_s:
            start, stop = (round(min(max(t, 0), info.duration_s) * rate_hz) for t in span_s)
            blocks = [
                _resampled(mono, info, rate_hz, first, min(first + step, stop))
                for first in range(start, stop, step)
            ]
            yield np.concatenate(blocks) if blocks else np.zeros(0, np.float32)


def levels(waveform: np.ndarray, step: int | None = None) -> np.ndarray:
    """``(step, 3)`` counts of samples: all, silent (below -80 dB), and at full scale.

    ``step`` is in samples. Without it the whole waveform is one step.
    """
    steps = np.arange(0, len(waveform), step or max(len(waveform), 1))
    # Silence is judged by the peak of 160 samples, so that a zero crossing does not count.
    starts = np.union1d(np.arange(0, len(waveform), 160), steps)
    size, lengths = np.abs(waveform), np.diff(starts, append=len(waveform))
    peaks = np.maximum.reduceat(size, starts)
    counts = np.column_stack([lengths, np.where(peaks < 1e-4, lengths, 0)])
    counts = np.add.reduceat(counts, np.searchsorted(starts, steps))
    clipped = np.diff(np.searchsorted(np.flatnonzero(size >= 0.99), [*steps, len(size)]))
    return np.column_stack([counts, clipped])


def _channel_index(channel: int | str | None, n_channels: int, path: Path) -> int | None:
    """The position of a manifest's ``channel`` among a file's channels; None for all of them."""
    if channel is None or channel == "":
        return None
    name = str(channel).lower().removesuffix(".0")
    number = {"left": "1", "l": "1", "right": "2", "r": "2"}.get(name, name)
    if not (number.isdecimal() and 1 <= int(number) <= n_channels):
        raise PlanumError(
            f"{path} has no channel {channel}: it has {n_channels}, counted from 1 (left)."
        )
    return int(number) - 1


def _resampled(mono: Read, info: AudioInfo, rate_hz: int, start: int, stop: int) -> np.ndarray:
    """Samples ``start:stop`` at the new rate, as if the whole file had been resampled."""
    if info.rate_hz == rate_hz:
        return mono(start, stop)
    # Begin on an instant that both rates sample, far enough out for the filter to settle.
    period, margin = rate_hz // math.gcd(rate_hz, info.rate_hz), round(_FILTER_MARGIN_S * rate_hz)
    first = max(start - margin, 0) // period * period
    last = min((stop + margin) * info.rate_hz // rate_hz, round(info.duration_s * info.rate_hz))
    native = mono(first * info.rate_hz // rate_hz, last)
    return soxr.resample(native, info.rate_hz, rate_hz)[start - first : stop - first]


def _mono(read: Read, path: Path, index: int | None, start: int, stop: int) -> np.ndarray:
    block = read(start, stop)
    if len(block) < stop - start:
        raise PlanumError(f"{path} ends before its header says it does. Copy or export it again.")
    if not np.abs(block).max(initial=0) < 100:
        raise PlanumError(f"{path} holds samples that are NaN or far beyond full scale.")
    if index is not None or block.shape[1] == 1:
        return np.ascontiguousarray(block[:, index or 0])
    mixed = block @ np.full(block.shape[1], 1 / block.shape[1], np.float32)
    power = np.vdot(block, block) / block.size
    if power > 1e-6 and np.vdot(mixed, mixed) / mixed.size < 1e-2 * power / block.shape[1]:
        raise PlanumError(
            f"{path}: its channels cancel when mixed. Choose one in the manifest's channel column."
        )
    return mixed


@contextmanager
def _open(path: Path) -> Iterator[tuple[AudioInfo, Read]]:
    """A file's header, and a function from a range of samples to a (time, channel) array."""
    opener = _open_ffmpeg if path.suffix.lower() in _FFMPEG_SUFFIXES else _open_sndfile
    with reading(path, "WAV, FLAC, OGG, MP3, M4A or MP4 sound"), opener(path) as (info, read):
        limits.AUDIO_RATE_HZ.check(info.rate_hz, path)
        limits.AUDIO_CHANNELS.check(info.n_channels, path)
        limits.RECORDING_HOURS.check(info.duration_s / 3600, path)
        if info.rate_hz < _LOWEST_RATE_HZ:
            raise PlanumError(f"{path} is sampled at {info.rate_hz} Hz, too slowly to hold speech.")
        if info.duration_s <= 0:
            raise PlanumError(f"{path} holds no samples.")
        yield info, read


@contextmanager
def _open_sndfile(path: Path) -> Iterator[tuple[AudioInfo, Read]]:
    with soundfile.SoundFile(path) as file:
        # libsndfile shortens a cut WAV and only logs it. Streamed ones claim 2 GB or more.
        cut = re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
        if cut and 1.01 * int(cut[2]) < int(cut[1]) < 0x7FFF0000:
            raise PlanumError(
                f"{path} holds {int(cut[2]) / int(cut[1]):.0%} of the sound that its header "
                "promises. Copy or export it again."
            )

        def read(start: int, stop: int) -> np.ndarray:
            file.seek(start)
            if file.subtype == "PCM_16":  # NumPy converts five times as fast as libsndfile.
                return file.read(stop - start, "int16", always_2d=True) * np.float32(2**-15)
            return file.read(stop - start, "float32", always_2d=True)

        yield AudioInfo(file.samplerate, file.channels, file.frames / file.samplerate), read


@contextmanager
def _open_ffmpeg(path: Path) -> Iterator[tuple[AudioInfo, Read]]:
    with _container(path) as container:
        if not container.streams.audio:
            raise PlanumError(f"{path} has no sound track.")
        stream = container.streams.audio[0]
        ticks = stream.duration
        if container.format.name == "mp3" or not ticks:  # It may be a guess from the bit rate.
            counted = sum(packet.duration or 0 for packet in container.demux(stream))
            if not ticks or abs(counted - ticks) * stream.time_base >= 0.2:
                ticks = counted
        info = AudioInfo(stream.rate, stream.channels, float(ticks * stream.time_base))
        yield info, partial(_read_ffmpeg, path, container, info)


def _container(path: Path) -> Any:
    import av

    options = {"format_whitelist": _FFMPEG_FORMATS, "protocol_whitelist": "file"}
    return av.open(str(path.absolute()), container_options=options, metadata_errors="ignore")


def _read_ffmpeg(path: Path, container: Any, info: AudioInfo, start: int, stop: int) -> np.ndarray:
    if (early_s := start / info.rate_hz - _DECODER_MARGIN_S) <= 0:
        # Only a fresh decoder drops the encoder's lead-in exactly.
        with _container(path) as fresh:
            return _decode(fresh, info, start, stop)
    stream = container.streams.audio[0]
    container.seek((stream.start_time or 0) + int(early_s / stream.time_base), stream=stream)
    return _decode(container, info, start, stop)


def _decode(container: Any, info: AudioInfo, start: int, stop: int) -> np.ndarray:
    """Place decoded frames by their timestamps, so that a dropout does not shift what follows."""
    import av

    to_float = av.AudioResampler("fltp", rate=info.rate_hz)
    stream = container.streams.audio[0]
    block, end = np.zeros((stop - start, info.n_channels), np.float32), None
    origin_s = float((stream.start_time or 0) * stream.time_base)
    for frame in container.decode(stream):
        stamped = round(((frame.time or 0) - origin_s) * info.rate_hz)
        if end is None or abs(stamped - end) > 0.01 * info.rate_hz:  # Stamps may be rounded.
            end = stamped
        for part in to_float.resample(frame):
            begin, end = end, end + part.samples
            low, high = max(begin, start), min(end, stop)
            if low < high:
                block[low - start : high - start] = part.to_ndarray().T[low - begin : high - begin]
        if end >= stop:
            return block
    # A header's length may include the encoder's padding, which stays silent.
    return block if stop - (end or 0) < 0.25 * info.rate_hz else block[:0]
