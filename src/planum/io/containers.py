"""Opening a sound or video file, and checking that it holds one recording."""

import io
import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av

from planum.core.errors import PlanumError

# These make FFmpeg open other files and addresses.
_PLAYLISTS = {"concat", "dash", "hls", "imf", "rtp", "rtsp", "sdp", "vobsub"}
_OPTIONS = {
    "format_whitelist": ",".join(av.formats_available - _PLAYLISTS),
    "protocol_whitelist": "file",
}
_WAV = re.compile(rb"(?:RIFF|RF64|BW64)....WAVE", re.DOTALL)
_OGG = b"OggS\0\x02"
_HEADERS = (
    _WAV.pattern,
    _OGG,
    rb"fLaC[\0\x80]\0\0\x22",
    rb"\x1aE\xdf\xa3.{1,8}B[\x82\x86]",  # WebM and Matroska.
    rb"\0\0\0.ftyp",  # MP4 and QuickTime.
    rb"FORM....AIF[FC]",
    rb"RIFF....AVI ",
    rb"riff\x2e\x91\xcf\x11",  # Wave64.
    rb"0&\xb2u\x8ef\xcf\x11",  # WMA and WMV.
    rb"caff\0\x01\0\0desc",
    rb"FLV\x01.\0\0\0\t",
    rb"NIST_1A\n",
    rb"\.snd\0\0\0",
)
_HEADERLESS = {"format_whitelist": "mp3,aac,mpegts"}
_LONGEST_PADDING = 4096  # Some recorders fill a file to a whole block.
_UNKNOWN_SIZE = 0x7FFF0000  # A WAV that was written to a pipe claims 2 GB or more.
_MOMENT_S = 0.5


def open_media(path: Path, *, unfinished: bool = False) -> Any:
    """A PyAV container, whose format is told from its content.

    An ``unfinished`` WAV is read past its stated end.
    """
    options = _OPTIONS | ({"ignore_length": "1"} if unfinished else {})
    return av.open(str(path.absolute()), container_options=options)


@contextmanager
def file_bytes(path: Path) -> Iterator[mmap.mmap]:
    """A file, of which only what is touched is read."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content


def is_wav(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_WAV.match(file.read(12)))


def cut_short(path: Path, share: float) -> PlanumError:
    return PlanumError(
        f"{path} is cut short: it holds {max(share, 0):.0%} of what its header promises. "
        "Copy or export it again."
    )


def packets(path: Path, container: Any) -> Iterator[Any]:
    """The packets of all sound and pictures, up to any that cannot be reached.

    Where files were joined, FFmpeg starts the clock again or stops after the first. Both are
    refused, since nothing tells how much time passed between the recordings.
    """
    streams = [*container.streams.audio, *container.streams.video]
    moment = {stream.index: _MOMENT_S / float(stream.time_base) for stream in streams}
    reached: dict[int, int] = {}
    last_byte = 0
    with suppress(av.FFmpegError):
        for packet in (packet for packet in container.demux(streams) if packet.size):
            if (tick := packet.dts) is not None:
                if tick < reached.get(index := packet.stream_index, tick) - moment[index]:
                    raise _joined(path)
                reached[index] = tick
            last_byte = max(last_byte, packet.pos or 0)
            yield packet
    with file_bytes(path) as content:
        _check_rest(path, content, last_byte + 1)


def inspect(path: Path) -> tuple[bool, bool]:
    """Whether a file is plain, and whether it is unfinished.

    A WAV is unfinished if it goes on past its stated end, as when a recorder dies. Any other WAV is
    plain, and so is an Ogg of one stream. No library tells when either kind is cut short.
    """
    with file_bytes(path) as content:
        if _WAV.match(content):
            unfinished = _is_unfinished_wav(path, content)
            return not unfinished, unfinished
        return content[: len(_OGG)] == _OGG and _count_ogg_streams(path, content) == 1, False


def _joined(path: Path) -> PlanumError:
    return PlanumError(
        f"{path} holds several recordings joined end to end, or is damaged. Give each recording "
        "its own file, or join them in an editor and export the whole."
    )


def _check_rest(path: Path, content: mmap.mmap, start: int) -> None:
    """An index or tags may follow a recording, but no other recording."""
    if any(re.compile(header, re.DOTALL).search(content, start) for header in _HEADERS):
        raise _joined(path)
    middle = (start + len(content)) // 2  # Past the index, if a bare stream follows that.
    sample = io.BytesIO(content[middle : middle + 2**20])
    with (
        suppress(av.FFmpegError),
        av.open(sample, "r", container_options=_HEADERLESS) as other,
    ):
        if (other.duration or 0) > _MOMENT_S * av.time_base:
            raise _joined(path)


def _count_ogg_streams(path: Path, content: mmap.mmap) -> int:
    """Ogg states no length, but each page states its own, and the next begins right there."""
    at, starts = 0, []
    while content[at : at + 4] == b"OggS" and at + 27 < len(content):
        starts.append(content[at : at + len(_OGG)] == _OGG)
        count = content[at + 26]
        at += 27 + count + sum(content[at + 27 : at + 27 + count])
    if any(starts[sum(starts) :]):  # The first pages of a recording's streams come together.
        raise _joined(path)
    if not 0 <= len(content) - at <= _LONGEST_PADDING:
        raise PlanumError(f"{path} is cut short or damaged. Copy or export it again.")
    return sum(starts)


def _is_unfinished_wav(path: Path, content: mmap.mmap) -> bool:
    name, at, size, long_size = b"", 12, 0, 0
    while name != b"data":
        at += size + size % 2 + 8
        name, size = struct.unpack_from("<4sI", content, at - 8)
        if name == b"ds64":
            (long_size,) = struct.unpack_from("<Q", content, at + 8)
    claimed, held = long_size or size, len(content) - at
    if claimed > 1.01 * held and (long_size or claimed < _UNKNOWN_SIZE):
        raise cut_short(path, held / claimed)
    if held - claimed <= min(_LONGEST_PADDING, claimed):
        return False
    _check_rest(path, content, at + claimed)
    # Recorders put their tags after the sound.
    after = content[at + claimed : at + claimed + 9]
    chunk = re.match(rb"\0?(?:ID3|TAG|[\w ]{4}(....))", after, re.DOTALL)
    return not (chunk and int.from_bytes(chunk[1] or b"", "little") <= held - claimed)
