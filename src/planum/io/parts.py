"""The recordings in a sound or video file: one, unless several were joined end to end.

FFmpeg reads most joined files only to the end of the first, so each part is opened on its own.
"""

import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av

from planum.core.errors import PlanumError

# These make FFmpeg open other files and addresses.
_PLAYLISTS = {"concat", "dash", "hls", "imf", "rtp", "rtsp", "sdp", "vobsub"}
_OPTIONS = {
    "format_whitelist": ",".join(av.formats_available - _PLAYLISTS),
    "protocol_whitelist": "file,subfile",
}
_WAV = re.compile(rb"(?:RIFF|RF64|BW64)....WAVE", re.DOTALL)
# Each of its streams has a first page, and they come together.
_OGG = re.compile(rb"OggS\0\x02.*?OggS\0[\0\x01\x04]", re.DOTALL)
_OTHER_HEADERS = (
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
_HEADERS = [re.compile(header, re.DOTALL) for header in _OTHER_HEADERS]
_LONGEST_PADDING = 4096  # Some recorders fill a file to a whole block.
_UNKNOWN_SIZE = 0x7FFF0000  # A WAV that was written to a pipe claims 2 GB or more.
_LONGEST_DROPOUT_S = 10  # As in FFmpeg's own command.


class Part(NamedTuple):
    """Bytes ``start:stop`` of a file.

    A WAV is ``unfinished`` if it goes on past its stated end, as when a recorder dies. Any other
    WAV is ``plain``, and so is an Ogg of one stream.
    """

    path: Path
    start: int
    stop: int
    plain: bool = False
    unfinished: bool = False

    def open(self) -> Any:
        """A PyAV container. Its format is told from its content."""
        options = _OPTIONS | {"ignore_length": str(int(self.unfinished))}
        address = f"subfile,,start,{self.start},end,{self.stop},,:{self.path.absolute()}"
        return av.open(address, container_options=options, metadata_errors="ignore")

    @contextmanager
    def file_bytes(self) -> Iterator[mmap.mmap]:
        """The file up to the end of this part, of which only what is touched is read."""
        with (
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), self.stop, access=mmap.ACCESS_READ) as content,
        ):
            yield content


def whole(path: Path) -> Part:
    return Part(path, 0, path.stat().st_size)


def find_parts(path: Path) -> list[Part]:
    """A new part begins where the file's kind of header recurs, or else where its clock jumps."""
    file = whole(path)
    with file.file_bytes() as content:
        if _WAV.match(content):
            return list(_wavs(path, content))
        if _OGG.match(content):
            return list(_oggs(path, content))
        header = next((header for header in _HEADERS if header.match(content)), None)
        starts = [found.start() for found in header.finditer(content)] if header else _jumps(file)
    return [Part(path, *bounds) for bounds in pairwise([*starts, file.stop])]


def cut_short(path: Path, share: float) -> PlanumError:
    return PlanumError(
        f"{path} is cut short: it holds {max(share, 0):.0%} of what its header promises. "
        "Copy or export it again."
    )


def _jumps(file: Part) -> list[int]:
    """A broadcast stream, such as MPEG-TS, has no header. Its clock may start anywhere."""
    starts, last_s = [0], None
    with file.open() as container, suppress(av.FFmpegError):
        if container.format.flags & av.format.Flags.ts_discont.value:
            for packet in container.demux((container.streams.video or container.streams.audio)[:1]):
                if packet.dts is not None and packet.pos is not None:
                    time_s = packet.dts * packet.time_base
                    if last_s is not None and not -0.1 < time_s - last_s < _LONGEST_DROPOUT_S:
                        starts.append(packet.pos)
                    last_s = time_s
    return starts


def _oggs(path: Path, content: mmap.mmap) -> Iterator[Part]:
    """Ogg states no length, but each of its pages does."""
    headers = {found.start(): found[0] for found in _OGG.finditer(content)}
    for start, stop in pairwise([*headers, len(content)]):
        at = content.rfind(b"OggS\0", start, stop) + 27
        sizes = content[at : at + content[at - 1]] if at <= stop else b""
        if not 0 <= stop - at - len(sizes) - sum(sizes) <= _LONGEST_PADDING:
            raise PlanumError(f"{path} is cut short, or its end is damaged. Copy it again.")
        yield Part(path, start, stop, plain=headers[start].count(b"OggS") == 2)


def _wavs(path: Path, content: mmap.mmap) -> Iterator[Part]:
    """FFmpeg tells neither a WAV that is cut short, nor one that is unfinished."""
    start = 0
    while start < len(content):
        name, at, size, long_size = b"", start + 12, 0, 0
        while name != b"data":
            at += size + size % 2 + 8
            name, size = struct.unpack_from("<4sI", content, at - 8)
            if name == b"ds64":
                (long_size,) = struct.unpack_from("<Q", content, at + 8)
        claimed = long_size or size
        following = _WAV.search(content, at + claimed if at + claimed <= len(content) else at)
        stop = following.start() if following else len(content)
        spare = stop - at - claimed
        if claimed > 1.01 * (stop - at) and (long_size or claimed < _UNKNOWN_SIZE):
            raise cut_short(path, (stop - at) / claimed)
        # Recorders put their tags after the sound.
        after = content[at + claimed : at + claimed + 9]
        chunk = re.match(rb"\0?(?:ID3|TAG|[\w ]{4}(....))", after, re.DOTALL)
        tagged = chunk and int.from_bytes(chunk[1] or b"", "little") <= spare
        unfinished = spare > min(_LONGEST_PADDING, claimed) and not tagged
        yield Part(path, start, stop, not unfinished, unfinished)
        start = stop
