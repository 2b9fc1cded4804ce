"""Where a sound track ends, and whether its file is whole."""

from pathlib import Path
from typing import Any

import av

from planum.core.errors import PlanumError
from planum.io.containers import cut_short, file_bytes, packets
from planum.io.video import start_s

#: An encoder's padding makes a header's length differ from the packets' by up to this.
PADDING_S = 0.2
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def end_s(path: Path, container: Any, stream: Any) -> float:
    """When a stream of a freshly opened file ends. A file that is cut short is refused."""
    claimed_s = float((stream.duration or 0) * stream.time_base)
    whole_s = (container.duration or 0) / av.time_base
    ticks: dict[int, int] = {}
    last = None
    for last in packets(path, container):
        stop = (last.pts or 0) + (last.duration or 0)
        ticks[last.stream_index] = max(stop, ticks.get(last.stream_index, 0))
    ends_s = {at: float(tick * container.streams[at].time_base) for at, tick in ticks.items()}
    found_s = ends_s.get(stream.index, 0) - start_s(stream)

    # A sound may stop before its video does, so only a file in which everything stops is cut.
    lacking_s = min((claimed_s or whole_s) - found_s, whole_s - max(ends_s.values(), default=0))
    if lacking_s > PADDING_S and not is_estimate(container, stream):
        raise cut_short(path, 1 - lacking_s / whole_s)
    if last and _is_cut(path, container, stream, found_s, last.is_corrupt):
        raise PlanumError(f"{path} is cut short. Copy or export it again.")
    unread = container.size - last.pos - last.size if last and last.pos is not None else 0
    # A failed copy leaves zeros, which FFmpeg skips. In a file with an index, it does not.
    if unread > max(container.size / 10, 2**14) and not stream.frames:
        raise PlanumError(
            f"{path} is damaged: its last {unread / container.size:.0%} holds nothing that can be "
            "read as sound. Copy or export it again."
        )
    agreed = claimed_s and abs(claimed_s - found_s) < PADDING_S
    return start_s(stream) + (claimed_s if agreed else found_s)


def is_estimate(container: Any, stream: Any) -> bool:
    """Whether a bare stream's length may be FFmpeg's estimate: its size over its bit rate."""
    bare = container.format.flags & av.format.Flags.generic_index.value
    bits = (stream.duration or 0) * stream.time_base * (stream.codec_context.bit_rate or 0)
    return bool(bare and 0 < bits / 8 <= 1.001 * container.size)


def _is_cut(path: Path, container: Any, stream: Any, found_s: float, torn: bool) -> bool:
    """Of an AVI or a WMA, FFmpeg gives the length of what is left, and not the stated one."""
    name = container.format.name
    if name == "avi":
        torn |= stream.frames * stream.time_base - found_s > PADDING_S
    if name == "asf":
        with file_bytes(path) as content:
            at = content.find(_ASF_PROPERTIES) + 40
            torn |= container.size < 0.99 * int.from_bytes(content[at : at + 8], "little")
    return torn and name != "wav"  # One from a pipe ends in a torn packet, and is whole.
