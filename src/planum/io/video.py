"""The clock of a video's pictures."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np

from planum.io.containers import is_wav, open_media, packets
from planum.io.files import reading


def picture_stream(container: Any) -> Any | None:
    """The video, if there is one. An album's cover is none."""
    cover = av.stream.Disposition.attached_pic
    return next((s for s in container.streams.video if not s.disposition & cover), None)


def start_s(stream: Any) -> float:
    return float((stream.start_time or 0) * stream.time_base)


def has_pictures(path: Path) -> bool:
    """False too for a file that cannot be read: its own reader says why."""
    with suppress(OSError, av.FFmpegError):
        if not is_wav(path):  # It holds none, and FFmpeg is slow to open one.
            with open_media(path) as container:
                return picture_stream(container) is not None
    return False


def picture_times(path: str | Path) -> np.ndarray:
    """The time of each picture in seconds from the first, without decoding. Empty for a sound."""
    path = Path(path)
    with reading(path, "video"), open_media(path) as container:
        if not (stream := picture_stream(container)):
            return np.zeros(0)
        own = (each for each in packets(path, container) if each.stream_index == stream.index)
        shown = (each for each in own if not each.is_discard)
        ticks = np.sort([packet.dts if packet.pts is None else packet.pts for packet in shown])
        return (ticks - ticks[:1]) * float(stream.time_base)
