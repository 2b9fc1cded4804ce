"""Sound files: any rate or channel count in, mono float32 at the rate asked for out."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.decoder import Decoder
from planum.io.files import reading
from planum.io.media import cut_short, is_plain_ogg, wav_state

_LOWEST_RATE_HZ = 4000
_BLOCK_S = 30
_FILTER_MARGIN_S = 0.05

Read = Callable[[int, int], np.ndarray]


class AudioInfo(NamedTuple):
    rate_hz: int
    n_channels: int
    duration_s: float


def audio_info(path: str | Path, *, channel: int | str | None = None) -> AudioInfo:
    """The rate, channel count and length of the track that holds ``channel``, without decoding."""
    with _open(Path(path), channel) as (info, _):
        return info


def read_audio(path: str | Path, rate_hz: int, *, channel: int | str | None = None) -> np.ndarray:
    """A whole recording as mono float32 at ``rate_hz``.

    ``channel`` counts from 1 through all of a file's tracks, or is "left", "right" or like
    "track 2". Without it, the channels are averaged. A video's sound starts at its first picture.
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
    with _open(path, channel) as (info, mono):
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


def _choose(
    channel: int | str | None, tracks: dict[int, int], path: Path
) -> tuple[int, int | None]:
    """The stream that a manifest's ``channel`` means, and its channel there; None for all."""
    if not tracks:
        raise PlanumError(f"{path} has no sound track that can be decoded.")
    name = re.sub(r"[\s_]|\.0$", "", "" if channel is None else str(channel).lower())
    name = {"left": "1", "l": "1", "right": "2", "r": "2"}.get(name, name)
    channels = [(stream, index) for stream, count in tracks.items() for index in range(count)]
    choices: dict[str, tuple[int, int | None]] = {
        **{str(number): place for number, place in enumerate(channels, start=1)},
        **{f"track{number}": (stream, None) for number, stream in enumerate(tracks, start=1)},
    }
    if not name and len(tracks) > 1:
        raise PlanumError(
            f"{path} has {len(tracks)} sound tracks. Name the subject's in the manifest's channel "
            "column, as track1 or track2."
        )
    if (choice := choices.get(name.lstrip("0") if name else "track1")) is None:
        raise PlanumError(
            f"{path} has no channel {channel}: it has {len(channels)}, counted from 1 (left)."
        )
    return choice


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
        raise cut_short(path, (start + len(block)) / stop)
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
def _open(path: Path, channel: int | str | None) -> Iterator[tuple[AudioInfo, Read]]:
    """A track's header, and a function from a range of its samples to mono sound."""
    with reading(path, "sound"), ExitStack() as stack:
        if plain := _open_plain(path, stack):
            _, index = _choose(channel, {0: plain.channels}, path)
            info = AudioInfo(plain.samplerate, plain.channels, plain.frames / plain.samplerate)
            read: Read = partial(_read_plain, plain)
        else:
            decoder = stack.enter_context(closing(Decoder(path)))
            stream, index = _choose(channel, decoder.tracks, path)
            decoder.choose(stream)
            info = AudioInfo(decoder.rate_hz, decoder.n_channels, decoder.duration_s)
            read = decoder.read
        limits.AUDIO_RATE_HZ.check(info.rate_hz, path)
        limits.AUDIO_CHANNELS.check(info.n_channels, path)
        limits.RECORDING_HOURS.check(info.duration_s / 3600, path)
        if info.rate_hz < _LOWEST_RATE_HZ:
            raise PlanumError(f"{path} is sampled at {info.rate_hz} Hz, too slowly to hold speech.")
        if info.duration_s <= 0:
            raise PlanumError(f"{path} holds no samples.")
        yield info, partial(_mono, read, path, index)


def _open_plain(path: Path, stack: ExitStack) -> soundfile.SoundFile | None:
    """libsndfile, for two kinds of file that FFmpeg would read worse.

    It copies a WAV's samples several times as fast. In Ogg it seeks exactly, and decodes Opus at
    the rate that was recorded, where FFmpeg always gives 48 kHz.
    """
    if wav_state(path) == "finished" or is_plain_ogg(path):
        with suppress(soundfile.LibsndfileError):
            file = stack.enter_context(soundfile.SoundFile(path))
            return file if file.seekable() and "MPEG" not in file.subtype else None
    return None


def _read_plain(file: soundfile.SoundFile, start: int, stop: int) -> np.ndarray:
    file.seek(start)
    if file.subtype == "PCM_16":  # NumPy converts five times as fast as libsndfile.
        return file.read(stop - start, "int16", always_2d=True) * np.float32(2**-15)
    return file.read(stop - start, "float32", always_2d=True)
