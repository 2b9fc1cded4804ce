"""Any range of a sound track's samples, decoded by FFmpeg and placed on the file's clock."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import av
import numpy as np

from planum.core.errors import PlanumError
from planum.io.lengths import PADDING_S, can_seek, check_zeros, end_s
from planum.io.notes import note
from planum.io.parts import Part, cut_short
from planum.io.video import picture_stream, start_s

_LEAD_IN_S = 0.5  # A decoder needs some packets to settle.
_KEPT_S = 0.25  # Successive ranges overlap by the resampler's margins.
_ROUNDING_S = 0.01  # Of timestamps. A greater step is a dropout.
_MOST_DAMAGE_S = 2.0

Block = tuple[int, np.ndarray]


class SoundTrack(NamedTuple):
    """Its times count from ``origin_s``: the first picture, or else its own start, ``first_s``."""

    part: Part
    rate_hz: int
    n_channels: int
    duration_s: float
    stream: int = 0
    first_s: float = 0.0
    origin_s: float = 0.0


def measure(part: Part, container: Any, stream: Any) -> SoundTrack:
    """Find where a stream of a freshly opened part begins and ends."""
    # The start that an Opus stream states may be wrong, while its first frame's never is.
    first_s, first_byte = start_s(stream), 0
    for packet in container.demux(stream):
        with suppress(av.FFmpegError, IndexError):
            first_s, first_byte = packet.decode()[0].time or 0.0, packet.pos or 0
            break
    picture = picture_stream(container)
    origin_s = start_s(picture) if picture else first_s
    duration_s = round(end_s(part, container, stream) - origin_s, 12)
    if duration_s <= 0:
        raise PlanumError(f"{part.path} holds no samples.")
    check_zeros(part, container, stream, first_byte, duration_s)
    if part.unfinished:
        note("its header is unfinished, so the sound was read to the end of the file")
    if abs(late_s := first_s - origin_s) > PADDING_S:
        side = "after" if late_s > 0 else "before"
        note(f"it starts {abs(late_s):.2f} s {side} the first picture, from which times count")
    return SoundTrack(
        part, stream.rate, stream.channels, duration_s, stream.index, first_s, origin_s
    )


class Decoder:
    """Places samples by their timestamps, so that a dropout does not shift what follows."""

    def __init__(self, track: SoundTrack) -> None:
        self.track, self.rate_hz, self.n_channels = track, track.rate_hz, track.n_channels
        self.container, self.damage_s = track.part.open(), 0.0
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
            raise cut_short(self.track.part.path, end / self.rate_hz / self.track.duration_s)
        self.reached = (keep_from, end)
        return sound

    def _seek(self, start: int) -> None:
        self.kept.clear()
        stream = self.container.streams[self.track.stream]
        early_s = self.track.origin_s + start / self.rate_hz - _LEAD_IN_S
        if early_s > self.track.first_s and can_seek(self.container):
            with suppress(av.FFmpegError, StopIteration):
                self.container.seek(int(early_s / stream.time_base), stream=stream)
                self.blocks = self._decode()
                self.kept.append(next(self.blocks))
                if self.kept[0][0] <= start:
                    return
        # Only a fresh decoder drops the encoder's lead-in exactly, and some formats cannot seek.
        self.kept.clear()
        self.container.close()
        self.container = self.track.part.open()
        self.blocks = self._decode()

    def _decode(self) -> Iterator[Block]:
        """Each frame's first sample, and its ``(time, channel)`` values."""
        stream, end = self.container.streams[self.track.stream], None
        converters: dict[tuple[Any, ...], Any] = {}
        layout = stream.layout
        for frame in self._frames(stream):
            if frame.pts is not None:
                stamped = round((frame.time - self.track.origin_s) * self.rate_hz)
                if end is None or abs(stamped - end) > _ROUNDING_S * self.rate_hz:
                    if end is not None and stamped - end > PADDING_S * self.rate_hz:
                        note("it has dropouts, which were read as silence")
                    end = stamped
            if frame.rate != self.rate_hz and self.container.format.name == "aac":
                # FFmpeg would time all of a bare AAC stream by its first rate.
                raise PlanumError(f"{self.track.part.path} changes its rate. Export it as a WAV.")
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
        for packet in self.container.demux(stream):
            try:
                yield from packet.decode()
            except av.FFmpegError as error:
                self.damage_s += max(float((packet.duration or 0) * stream.time_base), 0.01)
                if self.damage_s > min(_MOST_DAMAGE_S, 0.1 * self.track.duration_s):
                    raise PlanumError(
                        f"{self.track.part.path} is damaged: {self.damage_s:.1f} s or more cannot "
                        "be decoded. Copy or export it again."
                    ) from error
                note("a moment that cannot be decoded was read as silence")
