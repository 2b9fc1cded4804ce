"""Opening users' files: within a size limit, and with failures that name the file."""

import gzip
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

from bs4.dammit import UnicodeDammit

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.notes import note

FETCH = "If DataLad or git-annex holds it, fetch it with datalad get."
# Western text has accents among plain letters. Two signs or accents together, elsewhere than in
# words such as "süß", "Ääni" and "AVALIAÇÃO", may as well be one character of another script.
_HIGH = r"[^\0-\x7f\xa0\u2013-\u2026]"
_IN_A_WORD = re.compile(
    rf"[A-Za-z](?:[ß-ÿ]{_HIGH}{{0,2}}|[À-Þ]{{2}}(?=[A-Z]))|(?<!{_HIGH}){_HIGH}{{2}}(?=[a-z])"
)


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


def locate(name: str, folder: Path) -> Path:
    """The file that a table in ``folder`` means by ``name``.

    Where no file has the exact name, case and the encoding of accents are ignored, as on Windows
    and macOS.
    """
    name = name.strip('"').replace("\\", "/")
    exact = Path(os.path.normpath(folder / os.path.expanduser(name)))  # noqa: PTH111
    with suppress(OSError):
        if (written := folder / name).exists():
            # Only the folder is resolved: the file may be a link into an annex, far from its kin.
            up = ".." in written.parts
            return Path(os.path.normpath(written.parent.resolve() / written.name)) if up else exact
        if written.is_symlink():
            raise PlanumError(f"file {name} is a link to nothing. {FETCH}")
        found = Path(exact.anchor)
        for part in exact.parts[1:]:
            alike = [found / part]
            if not alike[0].exists():
                alike = [each for each in found.iterdir() if _plain(each.name) == _plain(part)]
            if len(alike) != 1:
                raise FileNotFoundError
            found = alike[0]
        return found
    elsewhere = PureWindowsPath(name).drive and os.name != "nt"
    remedy = "Write its path relative to" if elsewhere else "Paths are relative to"
    raise PlanumError(f"file {name} does not exist. {remedy} {folder}.")


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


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


def decode(content: bytes | bytearray) -> str:
    """UTF-8, UTF-16 with a byte-order mark, or Windows' Western encoding, with plain newlines."""
    return _decode(content)[0]


def read_text(path: Path, limit: limits.Limit = limits.TEXT_MB) -> str:
    """The text of a file in which every word matters. It is refused rather than garbled."""
    with reading(path, "text"):
        text, encoding = _decode(read_bytes(path, limit))
    if "\0" in text:
        raise PlanumError(f"{path} is not plain text. Save it as UTF-8, or a table as XLSX.")
    if "utf" not in encoding:
        doubtful = re.search(f"{_HIGH}{{2,}}", _IN_A_WORD.sub(lambda m: " " * len(m[0]), text))
        if doubtful:
            line = text.count("\n", 0, doubtful.start()) + 1
            raise PlanumError(
                f"{path}, line {line}: it is not UTF-8, and {doubtful[0][:20]!r} may be text in "
                "GBK, Shift JIS, Windows-1251 or the like. Save it as UTF-8, or a table as XLSX."
            )
        if word := re.search(r"\w{0,20}[^\0-\x7f]+\w{0,20}", text):
            note(f"it was read as Windows-1252 (as in {word[0]!r}). If garbled, save it as UTF-8")
    return text


def _decode(content: bytes | bytearray) -> tuple[str, str]:
    decoded = UnicodeDammit(bytes(content), user_encodings=["utf-8", "cp1252", "latin-1"])
    text = (decoded.unicode_markup or "").replace("\r\n", "\n").replace("\r", "\n")
    return text, str(decoded.original_encoding)
