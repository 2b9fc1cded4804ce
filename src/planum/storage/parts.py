"""Fitted parts as JSON, arrays and files, and back. Nothing is pickled."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from planum.core.errors import PlanumError
from planum.core.spec import SpecWriter, Storable, fingerprint
from planum.io.ledger import file_digest
from planum.storage.names import class_named, name_of

#: Functions and helpers that an estimator may hold. They only compute.
_PLAIN_MATHS = re.compile(
    r"(sklearn\.feature_selection|sklearn\.metrics|scipy\.interpolate|scipy\._lib\.array_api_compat)"
    r"\..*|numpy\.(mean|median|std|var|sum|a?min|a?max|ptp)"
)


@dataclass(frozen=True)
class PartWriter(SpecWriter):
    """Gathers what the JSON points to. A `Path` is a file or a folder that must go along."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)

    def write(self, value: Any) -> Any:
        return super().write(value.portable() if isinstance(value, Storable) else value)

    def name(self, cls: type) -> str:
        return name_of(cls)

    def array(self, array: np.ndarray) -> str:
        name = super().array(array)
        self.arrays[name] = np.asarray(array, order="C")
        return name

    def path(self, path: Path) -> Any:
        files = _files_in(path)
        name = f"files/{_content_hash(files)}{'' if path.is_dir() else path.suffix}"
        self.files.update({Path(name, inner).as_posix(): file for inner, file in files.items()})
        return {"$file": name}

    def other(self, value: Any) -> Any:
        """An estimator, which skops stores."""
        import skops.io

        return {"$skops": self.write(np.frombuffer(skops.io.dumps(value), np.uint8))}


def read_part(spec: Any, arrays: Mapping[str, np.ndarray], folder: Path = Path()) -> Any:
    """Undo `PartWriter`. Sequences come back as tuples, and files are looked for in ``folder``."""
    if isinstance(spec, list):
        return tuple(read_part(item, arrays, folder) for item in spec)
    if not isinstance(spec, dict):
        return spec
    if "$array" in spec:
        return arrays[spec["$array"]]
    if "$file" in spec:
        path = folder.absolute() / "files" / Path(spec["$file"]).name
        if _content_hash(_files_in(path)) != path.stem:
            raise ValueError(f"{spec['$file']} has changed")
        return path
    values = {key: read_part(item, arrays, folder) for key, item in spec.items()}
    if "$skops" in values:
        return _read_estimator(values["$skops"].tobytes())
    if "$partial" in values:
        return partial(_storable(values.pop("$partial")), **values)
    return _storable(values.pop("$class"))(**values) if "$class" in values else values


def check_storable(part: Any, what: str) -> None:
    """Refuse, before any training, settings that a model could not load again."""
    writer = PartWriter()
    try:
        read_part(writer.write(part), writer.arrays)
    except PlanumError as error:
        raise PlanumError(f"{what} could not be loaded from a stored model. {error}") from error


def _storable(name: str) -> type:
    if not issubclass(found := class_named(name), Storable):
        raise PlanumError(f"The model names {name}, which is not a view, an encoder or a head.")
    return found


def _read_estimator(content: bytes) -> Any:
    """Beyond skops' own list, only scikit-learn and the packages of estimators are trusted."""
    import skops.io
    from sklearn.base import BaseEstimator

    names = skops.io.get_untrusted_types(data=content)
    classes = {name: class_named(name) for name in names if not _PLAIN_MATHS.fullmatch(name)}
    estimators = [name for name, cls in classes.items() if issubclass(cls, BaseEstimator)]
    packages = {"sklearn", *(name.partition(".")[0] for name in estimators)}
    for name, cls in classes.items():
        if cls.__module__.partition(".")[0] not in packages:
            raise PlanumError(f"The model's head holds a {name}, which is not safe to load.")
    return skops.io.loads(content, trusted=names)


def _files_in(path: Path) -> dict[str, Path]:
    """By their place below ``path``. A speech encoder's copies in other formats stay behind."""
    if not path.is_dir():
        return {"": path}
    files = [file for file in sorted(path.rglob("*")) if file.is_file()]
    if (path / "preprocessor_config.json").exists():
        files = [file for file in files if file.suffix in (".safetensors", ".json")]
    places = {file.relative_to(path).as_posix(): file for file in files}
    return {place: file for place, file in places.items() if "/." not in f"/{place}"}


def _content_hash(files: Mapping[str, Path]) -> str:
    return fingerprint({place: file_digest(file) for place, file in files.items()})
