"""Any range of a sound track's samples, decoded by FFmpeg and placed on the file's clock."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from planum.core.errors import PlanumError
from planum.io import media
from planum.io.notes import note

_LEAD_IN_S = 0.5  # A decoder needs some packets to settle.
_KEPT_S = 0.25  # Successive ranges overlap by the resampler's margins.
_ROUNDING_S = 0.01  # Of timestamps. A greater step is a dropout.
_MOST_DAMAGE_S = 2.0

Block = tuple[int, np.ndarray]


class Decoder:
    """One sound track. Sample 0 is at the first picture, or where there is none, the first sound.

    Samples are placed by their timestamps, so that a dropout does not shift what follows.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.options = path, {}
        if media.wav_state(path) == "unfinished":
            self.options["ignore_length"] = "1"
            note("its header is unfinished, so the sound was read to the end of the file")
        self.container = media.open_media(path, **self.options)
        #: Each track's number of channels, by stream. Phones add tracks that FFmpeg cannot decode.
        self.tracks = {s.index: s.channels for s in self.container.streams.audio if s.codec_context}

    def choose(self, index: int) -> None:
        """Take one of `tracks`, and measure it."""
        stream, picture = self.container.streams[index], media.picture_stream(self.container)
        self.index, self.rate_hz, self.n_channels = index, stream.rate, stream.channels
        self.damage_s, self.duration_s = 0.0, np.inf
        # The start that an Opus stream states may be wrong, while its first frame's never is.
        first = next(self._frames(stream), None)
        self.first_s = (first and first.time) or 0.0
        self.origin_s = media.start_s(picture) if picture else self.first_s
        end_s = media.end_s(self.path, self.container, stream, **self.options)
        self.duration_s = round(end_s - self.origin_s, 12)
        late_s = self.first_s - self.origin_s
        if abs(late_s) > media.PADDING_S:
            side = "after" if late_s > 0 else "before"
            note(f"it starts {abs(late_s):.2f} s {side} the first picture, from which times count")
        self.blocks: Iterator[Block] = iter(())
        self.kept: deque[Block] = deque()
        self.reached = (-np.inf, -np.inf)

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
        if stop - end > 2 * media.PADDING_S * self.rate_hz:
            raise media.cut_short(self.path, end / self.rate_hz / self.duration_s)
        self.reached = (keep_from, end)
        return sound

    def _seek(self, start: int) -> None:
        self.kept.clear()
        stream = self.container.streams[self.index]
        early_s = self.origin_s + start / self.rate_hz - _LEAD_IN_S
        if early_s > self.first_s and media.can_seek(self.container):
            with suppress(av.FFmpegError, StopIteration):
                self.container.seek(int(early_s / stream.time_base), stream=stream)
                self.blocks = self._decode()
                self.kept.append(next(self.blocks))
                if self.kept[0][0] <= start:
                    return
        # Only a fresh decoder drops the encoder's lead-in exactly, and some formats cannot seek.
        self.kept.clear()
        self.container.close()
        self.container = media.open_media(self.path, **self.options)
        self.blocks = self._decode()

    def _decode(self) -> Iterator[Block]:
        """Each frame's first sample, and its ``(time, channel)`` values."""
        stream, end = self.container.streams[self.index], None
        converters: dict[tuple[Any, ...], Any] = {}
        layout = stream.layout
        for frame in self._frames(stream):
            if frame.pts is not None:
                stamped = round((frame.time - self.origin_s) * self.rate_hz)
                if end is None or abs(stamped - end) > _ROUNDING_S * self.rate_hz:
                    end = stamped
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
                if self.damage_s > min(_MOST_DAMAGE_S, 0.1 * self.duration_s):
                    raise PlanumError(
                        f"{self.path} is damaged: {self.damage_s:.1f} s or more cannot be decoded. "
                        "Copy or export it again."
                    ) from error
                note("a moment that cannot be decoded was read as silence")
