"""A video's pictures, upright and on the clock of its sound, and square crops of them."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from av.video.reformatter import VideoReformatter

from planum.io.containers import open_media
from planum.io.files import reading
from planum.io.video import picture_stream, start_s


class Square(NamedTuple):
    """A centre and a side in upright pixels, turned clockwise by ``angle`` radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    def matrix(self) -> np.ndarray:
        """From (across, down, 1) within the square, each from 0 to 1, to the picture's pixels."""
        cos, sin = self.side * math.cos(self.angle), self.side * math.sin(self.angle)
        return np.array(
            [[cos, -sin, self.x - (cos - sin) / 2], [sin, cos, self.y - (sin + cos) / 2]]
        )

    def overlaps(self, other: "Square") -> bool:
        """Whether both are around one face."""
        return math.dist(self[:2], other[:2]) < max(self.side, other.side) / 3


@dataclass(frozen=True, eq=False)
class Picture:
    """``pixels`` is upright ``(row, column, RGB)``. ``stretch`` is a pixel's width."""

    time_s: float
    pixels: np.ndarray
    stretch: float = 1.0

    @property
    def width(self) -> float:
        return self.pixels.shape[1] * self.stretch

    @property
    def height(self) -> float:
        return self.pixels.shape[0]

    def crop(self, square: Square, size: int) -> np.ndarray:
        """``(size, size, RGB)`` from 0 to 1. What lies outside the picture is black."""
        matrix = square.matrix() / [[self.stretch], [1]]
        # Several taps for each pixel of the crop, lest a large picture's detail turn into noise.
        taps = min(max(round(square.side / size / 2), 1), 4)
        return _warp(self.pixels, matrix, size, taps)


def pictures(path: Path, first_s: float = -math.inf, stop_s: float = math.inf) -> Iterator[Picture]:
    """The pictures from ``first_s`` to just before ``stop_s``. The video's first is at 0."""
    converter = VideoReformatter()
    with reading(path, "video"):
        for time_s, frame, aspect in _frames(path, first_s):
            if time_s >= stop_s:
                return
            if time_s >= first_s:
                pixels = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                quarters = round(frame.rotation / 90)
                stretch = 1 / aspect if quarters % 2 else aspect
                yield Picture(time_s, np.rot90(pixels, quarters), stretch)


def _frames(path: Path, first_s: float) -> Iterator[tuple[float, Any, float]]:
    """From ``first_s`` or before. Where a seek lands too late, it is tried again further back."""
    for early_s in (0, 15, math.inf):
        with open_media(path) as container:
            stream: Any = picture_stream(container)
            stream.codec_context.thread_count = 1
            origin_s, aspect = start_s(stream), float(stream.sample_aspect_ratio or 1)
            too_late = first_s > early_s
            if too_late:
                container.seek(
                    int((origin_s + first_s - early_s) / stream.time_base), stream=stream
                )
            for stamp_s, frame in _decoded(container, stream):
                time_s = round(stamp_s - origin_s, 6)
                too_late = too_late and time_s > first_s
                if too_late:
                    break
                yield time_s, frame, aspect
            if not too_late:
                return


def _decoded(container: Any, stream: Any) -> Iterator[tuple[float, Any]]:
    if container.format.name != "avi":
        yield from ((frame.time, frame) for frame in container.decode(stream))
        return
    # AVI has no times of showing, and FFmpeg's guesses at them are out of order.
    ticks: deque[int] = deque()
    for packet in container.demux(stream):
        if packet.size:
            ticks.append(packet.dts)
        for frame in packet.decode():
            yield float(ticks.popleft() * stream.time_base), frame


@numba.njit(nogil=True, cache=True, fastmath=True)
def _warp(pixels: np.ndarray, matrix: np.ndarray, size: int, taps: int) -> np.ndarray:
    """Bilinear sampling, averaged over ``taps`` by ``taps`` points for each pixel."""
    height, width = pixels.shape[:2]
    crop = np.zeros((size, size, 3), np.float32)
    steps, weight = matrix / (size * taps), np.float32(1 / (255 * taps**2))
    for down in range(size * taps):
        row = crop[down // taps]
        x = matrix[0, 2] + (down + 0.5) * steps[0, 1] - 0.5 * steps[0, 0] - 0.5
        y = matrix[1, 2] + (down + 0.5) * steps[1, 1] - 0.5 * steps[1, 0] - 0.5
        for column in range(size):
            for _ in range(taps):
                x, y = x + steps[0, 0], y + steps[1, 0]
                if not (0 <= x < width - 1 and 0 <= y < height - 1):
                    continue
                left, top = np.uint32(x), np.uint32(y)
                right, bottom = np.uint32(left + 1), np.uint32(top + 1)
                dx, dy = np.float32(x - left), np.float32(y - top)
                for colour in range(3):
                    a, b = pixels[top, left, colour], pixels[top, right, colour]
                    c, d = pixels[bottom, left, colour], pixels[bottom, right, colour]
                    upper = np.float32(a) + dx * (np.float32(b) - np.float32(a))
                    lower = np.float32(c) + dx * (np.float32(d) - np.float32(c))
                    row[column, colour] += weight * (upper + dy * (lower - upper))
    return crop
