"""Opening users' files: within a size limit, and with failures that name the file."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bs4.dammit import UnicodeDammit

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.notes import note

FETCH = "If DataLad or git-annex holds it, fetch it with datalad get."
# Read as Western text, a word of another script becomes accents and signs with no plain letter.
_OTHER_SCRIPT = re.compile(r"[^\0-\x7f]{4}|(?<![A-Za-z])[^\0-\x7f\xa0]{2,}(?![A-Za-z\x80-\uffff])")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into our own error."""
    try:
        if path.is_symlink() and not path.exists():
            raise PlanumError(f"{path} is a link to nothing. {FETCH}")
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


def visible(folder: Path, pattern: str) -> list[Path]:
    """The files that match, in order, without hidden ones such as the ``._`` twins of macOS."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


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


def decode(content: bytes | bytearray, exact: Path | None = None) -> str:
    """UTF-8, UTF-16 with a byte-order mark, or Windows' Western encoding, with plain newlines.

    ``exact`` names a file whose every word matters, and which is refused rather than garbled.
    """
    decoded = UnicodeDammit(bytes(content), user_encodings=["utf-8", "cp1252"])
    text = (decoded.unicode_markup or "").replace("\r\n", "\n").replace("\r", "\n")
    if exact and "utf" not in str(decoded.original_encoding):
        western = bytes(content).decode("latin-1")
        if garbled := _OTHER_SCRIPT.search(western):
            raise PlanumError(
                f"{exact}, line {len(western[: garbled.end()].encode().splitlines())}: the text is "
                "in an encoding such as GBK, Shift JIS or Windows-1251. Save it as CSV (UTF-8) or "
                "XLSX."
            )
        if word := re.search(r"\w{0,20}[^\0-\x7f]+\w{0,20}", text):
            note(f"it is not UTF-8, and was read as Western text (as in {word[0]!r})")
    return text


def read_text(path: Path, limit: limits.Limit = limits.TEXT_MB) -> str:
    """The text of a file, whichever system wrote it."""
    with reading(path, "text"):
        return decode(read_bytes(path, limit))
