"""A model folder: ``model.json``, its tensors, and any files that it carries."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from planum import __version__
from planum.core.errors import PlanumError
from planum.core.spec import array_hash, fingerprint
from planum.io.atomic import atomic, write_bytes, write_text
from planum.io.ledger import ledger_over
from planum.storage.format_1 import check_whole
from planum.storage.migrations import from_format_1
from planum.storage.parts import PartWriter, read_part

FORMAT = 2
_TENSORS = {"study": "tensors.safetensors", "inverter": "model.safetensors"}


def write_model(folder: str | Path, kind: str, model: Any) -> None:
    """``kind`` is "study" or "inverter". Each tensor and file is named by a hash of its content."""
    folder, writer = Path(folder), PartWriter()
    _require_free(folder, kind)
    spec = writer.write(model)
    for place, file in writer.files.items():
        with atomic(folder / place) as draft:
            shutil.copyfile(file, draft)
    write_bytes(folder / _TENSORS[kind], save(writer.arrays))
    header = {"format": FORMAT, "kind": kind, "planum": __version__, "checksum": checksum(spec)}
    write_text(folder / "model.json", json.dumps(header | {"model": spec}, indent=1) + "\n")


def read_model(folder: str | Path, kind: str) -> Any:
    """What `write_model` stored, in this or any earlier format, if it is whole."""
    folder, described = Path(folder), read_description(folder)
    if described["kind"] != kind:
        raise PlanumError(
            f"{folder} holds a model of the kind {described['kind']}, and one of the kind {kind} "
            "is needed. An inverter comes from experiment=inversion, and a study from any other."
        )
    with _whole(folder):
        arrays = load_file(folder / _TENSORS[kind])
        if described["format"] == 1:
            check_whole(described, arrays)
            described, arrays = from_format_1(described, arrays)
        elif described["checksum"] != checksum(described["model"]):
            raise ValueError("model.json has changed")
        if any(array_hash(array) != name for name, array in arrays.items()):
            raise ValueError(f"{_TENSORS[kind]} has changed")
        return read_part(described["model"], arrays, folder)


def read_description(folder: str | Path) -> dict[str, Any]:
    """A model folder's ``model.json``, in a format that this version reads."""
    path = Path(folder) / "model.json"
    try:
        described = json.loads(path.read_bytes())
        version, _ = described["format"], described["kind"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PlanumError(f"{path} is missing or damaged. Give a run's model folder.") from error
    if version not in range(1, FORMAT + 1):
        raise PlanumError(
            f"{path} has format {version}, and this planum reads up to {FORMAT}. Upgrade it."
        )
    return described


def checksum(spec: Any) -> str:
    """The keys' order counts: it is the order in which a fusion weighs its views."""
    return fingerprint(json.dumps(spec))


def _require_free(folder: Path, kind: str) -> None:
    """Other programs' models have files of these names too. A run's folder has its own guard."""
    for file in (folder / "model.json", folder / _TENSORS[kind]):
        if file.exists() and not ledger_over(file):
            try:
                read_description(folder)
            except PlanumError:
                raise PlanumError(
                    f"{file} is no part of a model of planum's, and would be replaced. "
                    "Save to another folder."
                ) from None


@contextmanager
def _whole(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise PlanumError(
            f"{folder} is not a whole model ({error}). Copy the run's model folder again."
        ) from error
