"""Where a sound track ends, and whether its file is whole."""

from contextlib import suppress
from typing import Any

import av

from planum.core.errors import PlanumError
from planum.io.notes import note
from planum.io.parts import Part, cut_short
from planum.io.video import start_s

#: An encoder's padding makes a header's length differ from the packets' by up to this.
PADDING_S = 0.2
_LONGEST_HOLE_S = 0.5
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def can_seek(container: Any) -> bool:
    """After a seek in an Ogg file, FFmpeg's timestamps may be a packet or two out."""
    return bool(container.format.name != "ogg")


def end_s(part: Part, container: Any, stream: Any) -> float:
    """When a stream ends, by its last packets. A file that is cut short is refused."""
    claimed_s = float((stream.duration or 0) * stream.time_base)
    whole_s = (container.duration or 0) / av.time_base
    with suppress(av.FFmpegError):  # Then all the packets are counted.
        if (late_s := start_s(stream) + (claimed_s or whole_s) - 10) > 0 and can_seek(container):
            container.seek(int(late_s / stream.time_base), stream=stream)
    ends_s, last = _scan(container)
    if stream.index not in ends_s:  # The seek went too far, or there was only one packet.
        with part.open() as fresh:
            ends_s, last = _scan(fresh)
    found_s = ends_s.get(stream.index, 0) - start_s(stream)

    # A sound may stop before its video does, so only a file in which everything stops is cut.
    lacking_s = min((claimed_s or whole_s) - found_s, whole_s - max(ends_s.values(), default=0))
    if lacking_s > PADDING_S and not _is_estimate(container, stream):
        raise cut_short(part.path, 1 - lacking_s / whole_s)
    if last and _is_cut(part, container, stream, found_s, last.is_corrupt):
        raise PlanumError(f"{part.path} is cut short. Copy or export it again.")
    unread = container.size - last.pos - last.size if last and last.pos is not None else 0
    if unread > max(container.size / 3, 2**14):
        note(f"its last {unread / container.size:.0%} holds nothing that can be read as sound")
    agreed = claimed_s and abs(claimed_s - found_s) < PADDING_S
    return start_s(stream) + (claimed_s if agreed else found_s)


def check_zeros(part: Part, container: Any, stream: Any, start: int, duration_s: float) -> None:
    """A copy that failed leaves zeros, which FFmpeg skips. Compressed sound has no long run."""
    # A file with an index may pad its packets, and there the decoder refuses the zeros.
    if "pcm" in stream.codec_context.name or stream.frames or container.format.name == "asf":
        return
    zeros = bytes(max(round(min(_LONGEST_HOLE_S / duration_s, 0.25) * container.size), 4096))
    with part.file_bytes() as content:
        if (at := content.find(zeros, part.start + start)) >= 0:
            raise PlanumError(
                f"{part.path} is damaged: {at / part.stop:.0%} of the way in, it has zeros in "
                "place of sound. Copy or export it again."
            )


def _scan(container: Any) -> tuple[dict[int, float], Any]:
    """When each stream's remaining packets end, and the last packet of all."""
    ends_s: dict[int, float] = {}
    packet = None
    with suppress(av.FFmpegError):  # What cannot be reached is missing.
        for packet in (packet for packet in container.demux() if packet.size):
            if packet.pts is not None:
                stop_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                ends_s[packet.stream_index] = max(stop_s, ends_s.get(packet.stream_index, 0))
    return ends_s, packet


def _is_estimate(container: Any, stream: Any) -> bool:
    """Where a bare stream states no length, FFmpeg divides its size by its first bit rate."""
    bare = container.format.flags & av.format.Flags.generic_index.value
    bits = (stream.duration or 0) * stream.time_base * (stream.bit_rate or 0)
    return bool(bare and 0 < bits / 8 <= 1.001 * container.size)


def _is_cut(part: Part, container: Any, stream: Any, found_s: float, torn: bool) -> bool:
    """Of an AVI or a WMA, FFmpeg gives the length of what is left, and not the stated one."""
    name = container.format.name
    if name == "avi":
        torn |= stream.frames * stream.time_base - found_s > PADDING_S
    if name == "asf":
        with part.file_bytes() as content:
            at = content.find(_ASF_PROPERTIES, part.start) + 40
            torn |= container.size < 0.99 * int.from_bytes(content[at : at + 8], "little")
    return torn and name != "wav"  # One from a pipe ends in a torn packet, and is whole.
