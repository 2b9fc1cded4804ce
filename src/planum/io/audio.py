"""Sound files: any rate or channel count in, mono float32 at the rate asked for out."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.containers import cut_short, inspect, open_media
from planum.io.decoder import Decoder, SoundTrack, measure
from planum.io.files import reading
from planum.io.notes import note, noting

_LOWEST_RATE_HZ = 4000
_BLOCK_S = 30
_FILTER_MARGIN_S = 0.05

Channel = int | str | None
Read = Callable[[int, int], np.ndarray]


class AudioInfo(NamedTuple):
    rate_hz: int
    n_channels: int
    duration_s: float


class _Choice(NamedTuple):
    """A track, and the one of its channels to read; None for their mean."""

    track: SoundTrack
    channel: int | None
    by_libsndfile: bool = False


def audio_info(path: str | Path, *, channel: Channel = None) -> AudioInfo:
    """The rate, channel count and length of the track that holds ``channel``, without decoding."""
    track = _survey(Path(path), channel).track
    return AudioInfo(track.rate_hz, track.n_channels, track.duration_s)


def read_audio(path: str | Path, rate_hz: int, *, channel: Channel = None) -> np.ndarray:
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
    channel: Channel = None,
) -> Iterator[np.ndarray]:
    """Each (start, stop) span as that slice of `read_audio`, decoding only what it needs.

    As with any slice, a span that passes the end of the recording comes back shorter.
    """
    path, rate_hz = Path(path), int(rate_hz)
    choice = _survey(path, channel)
    length = round(choice.track.duration_s * rate_hz)
    with reading(path, "sound"), _open(choice) as read:
        mono = partial(_mono, read, path, choice.channel)
        for span_s in spans_s:
            span = np.round(np.multiply(span_s, rate_hz, dtype=float))
            start, stop = map(int, span.clip(0, length))
            blocks = []
            for first in range(start, stop, _BLOCK_S * rate_hz):
                last = min(first + _BLOCK_S * rate_hz, stop)
                blocks.append(_resampled(mono, choice.track, rate_hz, first, last))
            if len(blocks) == 1:  # Joining would only copy it.
                yield blocks[0]
            else:
                yield np.concatenate([np.zeros(0, np.float32), *blocks])


def _choose(channel: Channel, tracks: dict[int, int], path: Path) -> tuple[int, int | None]:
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


def _resampled(mono: Read, track: SoundTrack, rate_hz: int, start: int, stop: int) -> np.ndarray:
    """Samples ``start:stop`` at the new rate, as if the whole file had been resampled."""
    if track.rate_hz == rate_hz:
        return mono(start, stop)
    # Begin on an instant that both rates sample, far enough out for the filter to settle.
    period, margin = rate_hz // math.gcd(rate_hz, track.rate_hz), round(_FILTER_MARGIN_S * rate_hz)
    first = max(start - margin, 0) // period * period
    last = min((stop + margin) * track.rate_hz // rate_hz, round(track.duration_s * track.rate_hz))
    native = mono(first * track.rate_hz // rate_hz, last)
    return soxr.resample(native, track.rate_hz, rate_hz)[start - first : stop - first]


def _mono(read: Read, path: Path, index: int | None, start: int, stop: int) -> np.ndarray:
    block = read(start, stop)
    if len(block) < stop - start:
        raise cut_short(path, (start + len(block)) / stop)
    if block.dtype == np.int16:  # NumPy converts it five times as fast as libsndfile.
        block = block * np.float32(2**-15)
    elif not -100 < block.min(initial=0) <= block.max(initial=0) < 100:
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


def _survey(path: Path, channel: Channel) -> _Choice:
    with reading(path, "sound"), path.open("rb") as file:
        version = (path.stat().st_size, path.stat().st_ctime_ns, hash(file.read(4096)))
        choice, remarks = _survey_once(path.absolute(), channel, version)
    for remark in remarks:
        note(remark)
    return choice


@lru_cache(4096)
def _survey_once(path: Path, channel: Channel, version: object) -> tuple[_Choice, list[str]]:
    """It searches the whole file, from which each sample then reads a little."""
    plain, unfinished = inspect(path)
    with noting() as remarks:
        choice = (plain and _by_libsndfile(path, channel)) or _by_ffmpeg(path, channel, unfinished)
    track = choice.track
    limits.AUDIO_RATE_HZ.check(track.rate_hz, path)
    limits.AUDIO_CHANNELS.check(track.n_channels, path)
    limits.RECORDING_HOURS.check(track.duration_s / 3600, path)
    if track.rate_hz < _LOWEST_RATE_HZ:
        raise PlanumError(f"{path} is sampled at {track.rate_hz} Hz, too slowly for speech.")
    return choice, remarks


def _by_ffmpeg(path: Path, channel: Channel, unfinished: bool) -> _Choice:
    with open_media(path, unfinished=unfinished) as container:
        # Phones add tracks that FFmpeg cannot decode.
        codecs = {stream.index: stream.codec_context for stream in container.streams.audio}
        tracks = {number: codec.channels for number, codec in codecs.items() if codec}
        stream, index = _choose(channel, tracks, path)
        return _Choice(measure(path, container, container.streams[stream], unfinished), index)


def _by_libsndfile(path: Path, channel: Channel) -> _Choice | None:
    """FFmpeg seeks inexactly in Ogg and in compressed WAV, and decodes Opus only at 48 kHz.

    Its Opus also differs enough to change the scores of stored models.
    """
    with suppress(soundfile.LibsndfileError), soundfile.SoundFile(path) as file:
        if file.frames and file.seekable() and "MPEG" not in file.subtype:
            _, index = _choose(channel, {0: file.channels}, path)
            duration_s = file.frames / file.samplerate
            return _Choice(
                SoundTrack(path, file.samplerate, file.channels, duration_s), index, True
            )
    return None


@contextmanager
def _open(choice: _Choice) -> Iterator[Read]:
    """A function from a range of a track's samples to ``(time, channel)``, in float32 or int16."""
    if choice.by_libsndfile:
        with soundfile.SoundFile(choice.track.path) as file:
            yield partial(_read_plain, file)
    else:
        with closing(Decoder(choice.track)) as decoder:
            yield decoder.read


def _read_plain(file: soundfile.SoundFile, start: int, stop: int) -> np.ndarray:
    file.seek(start)
    dtype = "int16" if file.subtype == "PCM_16" else "float32"
    return file.read(stop - start, dtype, always_2d=True)
