"""Sound and video files as FFmpeg sees them: their clock, and whether they are whole."""

import mmap
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import av
import numpy as np

from planum.core.errors import PlanumError
from planum.io.files import reading

# These make FFmpeg open other files and addresses.
_PLAYLISTS = {"concat", "dash", "hls", "imf", "rtp", "rtsp", "sdp", "vobsub"}
_OPTIONS = {
    "format_whitelist": ",".join(av.formats_available - _PLAYLISTS),
    "protocol_whitelist": "file",
}
#: An encoder's padding makes a header's length differ from the packets' by up to this.
PADDING_S = 0.2
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_UNKNOWN_SIZE = 0x7FFF0000  # A WAV that was written to a pipe claims 2 GB or more.


def open_media(path: Path, **options: str) -> Any:
    """A PyAV container. Its format is told from its content."""
    options = {**_OPTIONS, **options}
    return av.open(str(path.absolute()), container_options=options, metadata_errors="ignore")


def picture_stream(container: Any) -> Any | None:
    """The video, if there is one. An album's cover is none."""
    cover = av.stream.Disposition.attached_pic
    return next((s for s in container.streams.video if not s.disposition & cover), None)


def start_s(stream: Any) -> float:
    return float((stream.start_time or 0) * stream.time_base)


def can_seek(container: Any) -> bool:
    """After a seek in an Ogg file, FFmpeg's timestamps may be a packet or two out."""
    return bool(container.format.name != "ogg")


def has_pictures(path: Path) -> bool:
    """False too for a file that cannot be read: its own reader says why."""
    with suppress(PlanumError, OSError, struct.error, av.FFmpegError):
        if not wav_state(path):
            with open_media(path) as container:
                return picture_stream(container) is not None
    return False


def picture_times(path: str | Path) -> np.ndarray:
    """The time of each picture in seconds from the first, without decoding. Empty for a sound."""
    path = Path(path)
    with reading(path, "video"), open_media(path) as container:
        if not (stream := picture_stream(container)):
            return np.zeros(0)
        shown = (packet for packet in packets(container, stream) if not packet.is_discard)
        ticks = np.sort([packet.dts if packet.pts is None else packet.pts for packet in shown])
        return (ticks - ticks[:1]) * float(stream.time_base)


def packets(container: Any, *streams: Any) -> Iterator[Any]:
    return (packet for packet in container.demux(*streams) if packet.size)


def end_s(path: Path, container: Any, stream: Any, **options: str) -> float:
    """When a stream ends, by its last packets. A file that is cut short is refused."""
    claimed_s = float((stream.duration or 0) * stream.time_base)
    whole_s = (container.duration or 0) / av.time_base
    with suppress(av.FFmpegError):  # Then all the packets are counted.
        if (late_s := start_s(stream) + (claimed_s or whole_s) - 10) > 0 and can_seek(container):
            container.seek(int(late_s / stream.time_base), stream=stream)
    ends_s, torn = _scan(container)
    if stream.index not in ends_s:  # The seek went too far, or there was only one packet.
        with open_media(path, **options) as fresh:
            ends_s, torn = _scan(fresh)
    found_s = ends_s.get(stream.index, 0) - start_s(stream)

    # A sound may stop before its video does, so only a file in which everything stops is cut.
    lacking_s = min((claimed_s or whole_s) - found_s, whole_s - max(ends_s.values(), default=0))
    if lacking_s > PADDING_S and not _is_estimate(container, stream):
        raise cut_short(path, 1 - lacking_s / whole_s)
    name = container.format.name
    if name == "avi":  # FFmpeg scales the length down to what is left, but not the count.
        torn |= stream.frames * stream.time_base - found_s > PADDING_S
    if name == "asf":
        torn |= container.size < 0.99 * _stated_size(path)
    # A WAV from a pipe ends in a torn packet, and is whole.
    if (torn and name != "wav") or (name == "ogg" and not _ends_with_a_page(path)):
        raise PlanumError(f"{path} is cut short. Copy or export it again.")
    agreed = claimed_s and abs(claimed_s - found_s) < PADDING_S
    return start_s(stream) + (claimed_s if agreed else found_s)


def cut_short(path: Path, share: float) -> PlanumError:
    return PlanumError(
        f"{path} is cut short: it holds {max(share, 0):.0%} of what its header promises. "
        "Copy or export it again."
    )


def _scan(container: Any) -> tuple[dict[int, float], bool]:
    """When each stream's remaining packets end, and whether the file ends within one."""
    ends_s: dict[int, float] = {}
    torn = False
    with suppress(av.FFmpegError):  # What cannot be reached is missing.
        for packet in packets(container):
            torn = packet.is_corrupt
            if packet.pts is not None:
                stop_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                ends_s[packet.stream_index] = max(stop_s, ends_s.get(packet.stream_index, 0))
    return ends_s, torn


def _is_estimate(container: Any, stream: Any) -> bool:
    """Where a bare stream states no length, FFmpeg divides its size by its first bit rate."""
    bare = container.format.flags & av.format.Flags.generic_index.value
    bits = (stream.duration or 0) * stream.time_base * (stream.bit_rate or 0)
    return bool(bare and 0 < bits / 8 <= 1.001 * container.size)


def _ends_with_a_page(ogg: Path) -> bool:
    """Ogg states no length, but each of its pages does."""
    with ogg.open("rb") as file:
        file.seek(max(ogg.stat().st_size - 2**16, 0))
        page = b"".join(file.read().rpartition(b"OggS\0")[1:])
    return len(page) > 26 and len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])


def _stated_size(asf: Path) -> int:
    """FFmpeg ignores a WMA's or WMV's stated length once the file is much smaller than this."""
    with asf.open("rb") as file:
        properties = file.read(2**16).partition(_ASF_PROPERTIES)[2]
    return int.from_bytes(properties[24:32], "little")


def is_plain_ogg(path: Path) -> bool:
    """Whether a file is a whole Ogg of one stream. A chain, whose clock restarts, is refused."""
    with path.open("rb") as file:
        if file.read(4) != b"OggS":
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            last_start, first_body = content.rfind(b"OggS\0\2"), content.find(b"OggS\0\0")
    if last_start > first_body > 0:
        raise PlanumError(
            f"{path} is several Ogg recordings joined end to end. Export it as one, such as a WAV."
        )
    return last_start == 0 and _ends_with_a_page(path)


def wav_state(path: Path) -> Literal["finished", "unfinished"] | None:
    """A WAV is unfinished if its sound goes on past the stated end, as when a recorder dies.

    FFmpeg tells neither this nor a WAV that is cut short, which is refused here.
    """
    with path.open("rb") as file:
        if not re.fullmatch(rb"(RIFF|RF64|BW64)....WAVE", file.read(12), re.DOTALL):
            return None
        long_size = 0
        while (header := file.read(8))[:4] != b"data":
            name, size = struct.unpack("<4sI", header)
            if name == b"ds64":
                long_size, size = struct.unpack("<QQ", file.read(16))[1], size - 16
            file.seek(max(size, 0) + size % 2, os.SEEK_CUR)
        claimed, held = long_size or int.from_bytes(header[4:], "little"), path.stat().st_size
        held -= file.tell()
        if claimed > 1.01 * held and (long_size or claimed < _UNKNOWN_SIZE):
            raise cut_short(path, held / claimed)
        file.seek(min(claimed, held), os.SEEK_CUR)
        after = file.read(9)
    # Recorders put their tags there, and some pad the file to a whole block.
    chunk = re.match(rb"\0?(?:ID3|TAG|[\w ]{4}(....))", after, re.DOTALL)
    tagged = chunk and int.from_bytes(chunk[1] or b"", "little") <= held - claimed
    return "unfinished" if held - claimed > min(4096, claimed) and not tagged else "finished"
