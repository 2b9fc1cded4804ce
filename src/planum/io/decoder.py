"""Any range of a sound track's samples, decoded by FFmpeg and placed on the file's clock."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from planum.core.errors import PlanumError
from planum.io.containers import cut_short, open_media
from planum.io.lengths import PADDING_S, end_s, is_estimate
from planum.io.notes import note
from planum.io.video import picture_stream, start_s

_LEAD_IN_S = 0.5  # A decoder needs some packets to settle.
_KEPT_S = 0.25  # Successive ranges overlap by the resampler's margins.
_ROUNDING_S = 0.01  # Of timestamps. A greater step is a dropout.
_MOST_DAMAGE_S = 2.0

Block = tuple[int, np.ndarray]


class SoundTrack(NamedTuple):
    """Its times count from ``origin_s``: the first picture, or else its own start, ``first_s``."""

    path: Path
    rate_hz: int
    n_channels: int
    duration_s: float
    stream: int = 0
    first_s: float = 0.0
    origin_s: float = 0.0
    unfinished: bool = False

    def open(self) -> Any:
        return open_media(self.path, unfinished=self.unfinished)


def measure(path: Path, container: Any, stream: Any, unfinished: bool) -> SoundTrack:
    """Find where a stream of a freshly opened file begins and ends."""
    # The start that an Opus stream states may be wrong, while its first frame's never is.
    first_s = start_s(stream)
    for packet in container.demux(stream):
        with suppress(av.FFmpegError, IndexError):
            first_s = packet.decode()[0].time or 0.0
            break
    picture = picture_stream(container)
    origin_s = start_s(picture) if picture else first_s
    with open_media(path, unfinished=unfinished) as fresh:
        duration_s = round(end_s(path, fresh, fresh.streams[stream.index]) - origin_s, 12)
    if duration_s <= 0:
        raise PlanumError(f"{path} holds no samples.")
    if unfinished:
        note("its header is unfinished, so the sound was read to the end of the file")
    if abs(late_s := first_s - origin_s) > PADDING_S:
        side = "after" if late_s > 0 else "before"
        note(f"it starts {abs(late_s):.2f} s {side} the first picture, from which times count")
    codec = stream.codec_context
    return SoundTrack(
        path, codec.rate, codec.channels, duration_s, stream.index, first_s, origin_s, unfinished
    )


class Decoder:
    """Places samples by their timestamps, so that a dropout does not shift what follows."""

    def __init__(self, track: SoundTrack) -> None:
        self.track, self.rate_hz, self.n_channels = track, track.rate_hz, track.n_channels
        self.container, self.damage_s = track.open(), 0.0
        self.blocks = self._decode()
        self.kept: deque[Block] = deque()
        self.reached = (0, 0)

    def close(self) -> None:
        self.container.close()

    def read(self, start: int, stop: int) -> np.ndarray:
        """``(time, channel)`` float32. What no packet holds is silent."""
        if not self.reached[0] <= start <= self.reached[1] + 2 * _LEAD_IN_S * self.rate_hz:
            self._seek(start)
        sound, end = np.zeros((stop - start, self.n_channels), np.float32), 0
        earlier, self.kept = self.kept, deque()
        keep_from = max(start, stop - round(_KEPT_S * self.rate_hz))
        for begin, block in chain(list(earlier), self.blocks):
            end = begin + len(block)
            low, high = max(begin, start), min(end, stop)
            if low < high:
                scale = 1 if block.dtype.kind == "f" else 2.0 ** (1 - 8 * block.itemsize)
                place = sound[low - start : high - start]
                np.multiply(block[low - begin : high - begin], np.float32(scale), out=place)
            if end > keep_from:
                self.kept.append((begin, block))
            if earlier:
                earlier.popleft()
            if end >= stop and not earlier:
                break
        if stop - end > 2 * PADDING_S * self.rate_hz:
            raise cut_short(self.track.path, end / self.rate_hz / self.track.duration_s)
        self.reached = (keep_from, end)
        return sound

    def _seek(self, start: int) -> None:
        self.kept.clear()
        stream = self.container.streams[self.track.stream]
        early_s = self.track.origin_s + start / self.rate_hz - _LEAD_IN_S
        # After a seek in an Ogg file, FFmpeg's timestamps may be a packet or two out.
        if early_s > self.track.first_s and self.container.format.name != "ogg":
            with suppress(av.FFmpegError, StopIteration):
                self.container.seek(int(early_s / stream.time_base), stream=stream)
                self.blocks = self._decode()
                self.kept.append(next(self.blocks))
                if self.kept[0][0] <= start:
                    return
        # Only a fresh decoder drops the encoder's lead-in exactly, and some formats cannot seek.
        self.kept.clear()
        self.container.close()
        self.container = self.track.open()
        self.blocks = self._decode()

    def _decode(self) -> Iterator[Block]:
        """Each frame's first sample, and its ``(time, channel)`` values."""
        stream, end = self.container.streams[self.track.stream], None
        converters: dict[tuple[Any, ...], Any] = {}
        layout = stream.codec_context.layout
        for frame in self._frames(stream):
            if frame.pts is not None:
                stamped = round((frame.time - self.track.origin_s) * self.rate_hz)
                if end is None or abs(stamped - end) > _ROUNDING_S * self.rate_hz:
                    if end is not None and stamped - end > PADDING_S * self.rate_hz:
                        note("it has dropouts, which were read as silence")
                    end = stamped
            if frame.rate != self.rate_hz and self.container.format.name == "aac":
                # FFmpeg would time all of a bare AAC stream by its first rate.
                raise PlanumError(f"{self.track.path} changes its rate. Export it as a WAV.")
            form = (frame.rate, frame.layout.nb_channels, frame.format.name)
            parts = [frame]
            if form[:2] != (self.rate_hz, self.n_channels) or form[2].startswith("u8"):
                if form not in converters:
                    converters[form] = av.AudioResampler("flt", layout, self.rate_hz)
                parts = converters[form].resample(frame)
            for part in parts:
                values = part.to_ndarray()
                block = values.T if part.format.is_planar else values.reshape(-1, self.n_channels)
                begin, end = end or 0, (end or 0) + len(block)
                yield begin, block

    def _frames(self, stream: Any) -> Iterator[Any]:
        if stream.codec_context.name == "flac":  # Unasked, FFmpeg makes loud noise of a bad frame.
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
        for packet in self.container.demux(stream):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                self._pass_over(packet, stream)

    def _pass_over(self, bad: Any, stream: Any) -> None:
        """Allow a packet that cannot be decoded, if little is lost and the clock still holds."""
        path, duration_s = self.track.path, self.track.duration_s
        at_s, stated_s = (
            float((ticks or 0) * stream.time_base) for ticks in (bad.pts, bad.duration)
        )
        lost_s = max(stated_s, 8 * bad.size / (stream.codec_context.bit_rate or math.inf), 0.01)
        self.damage_s += lost_s
        if self.damage_s > min(_MOST_DAMAGE_S, 0.1 * duration_s):
            raise PlanumError(
                f"{path} is damaged: {self.damage_s:.1f} s or more cannot be decoded. "
                "Copy or export it again."
            )
        # A bare stream is timed by counting packets, so any stretch may be missing here, unless
        # it is an MP3 whose header gave its start and length. Tags part two joined files.
        unknown = is_estimate(self.container, stream) and (
            lost_s > PADDING_S or not stream.start_time
        )
        tag = b"ID3" in bytes(bad) or b"TAG" in bytes(bad)
        if unknown and not tag and PADDING_S < at_s < duration_s - PADDING_S:
            raise PlanumError(
                f"{path} is damaged at {at_s:.1f} s, and has no timestamps to tell how much is "
                "missing. Copy it again, or export it as a WAV and time its turns by that."
            )
        note("a moment that cannot be decoded was read as silence")
