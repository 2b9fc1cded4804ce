"""Opening users' files: within a size limit, and with failures that name the file."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bs4.dammit import UnicodeDammit

from planum.core import limits
from planum.core.errors import PlanumError


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into our own error."""
    try:
        if not path.is_file():
            raise PlanumError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}.")
        if not path.stat().st_size:
            raise PlanumError(f"{path} is empty.")
        yield
    except PlanumError:
        raise
    except Exception as error:  # Parsers of zip, XML and media each have dozens of their own.
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise PlanumError(
            f"{path} cannot be read as {kind} ({cause}). Check that it is whole, or save it again."
        ) from error


def suffix(path: Path) -> str:
    """The extension that names the format: ".csv" for ``A.CSV.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path, limit: limits.Limit = limits.TEXT_MB) -> bytearray:
    """The content of a file, unpacked if its name ends in ``.gz``."""
    limit.check(path.stat().st_size / 1e6, path)
    content = bytearray()
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        while block := file.read(1 << 20):
            content += block
            limit.check(len(content) / 1e6, f"{path}, unpacked in part,")
    return content


def decode(content: bytes | bytearray) -> str:
    """UTF-8, UTF-16 with a byte-order mark, or Windows' Western encoding, with plain newlines."""
    text = UnicodeDammit(bytes(content), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: limits.Limit = limits.TEXT_MB) -> str:
    """The text of a file, whichever system wrote it."""
    with reading(path, "text"):
        return decode(read_bytes(path, limit))
