"""Settings and fitted state as plain JSON plus arrays, for cache keys and stored models."""

import dataclasses
import hashlib
import importlib
import inspect
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import PurePath
from typing import Any, ClassVar

import numpy as np

from planum.core.errors import PlanumError


class Storable:
    """Marks a class that a stored model may name. Loading builds nothing else.

    A subclass is a dataclass, or is stored as a `functools.partial` of the class. Its
    constructor only keeps and checks its arguments.
    """

    known: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        Storable.known[_name(cls)] = cls


def to_spec(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Describe ``value`` in JSON types. Its arrays move to ``arrays``, named by their content."""
    if isinstance(value, np.ndarray):
        array = np.asarray(value, order="C")
        content = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        name = content.hexdigest()[:32]
        arrays[name] = array
        return {"$array": name}
    if isinstance(value, type):
        value = partial(value)
    if isinstance(value, partial):
        # Defaults are written out, so that a later default cannot change a stored model.
        parameters = inspect.signature(value).parameters.values()
        settings = {p.name: p.default for p in parameters if p.default is not p.empty}
        return {"$partial": _name(value.func), **to_spec(settings, arrays)}
    if dataclasses.is_dataclass(value):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        return {"$class": _name(type(value)), **to_spec(fields, arrays)}
    if isinstance(value, Mapping):
        return {str(key): to_spec(item, arrays) for key, item in value.items()}
    if isinstance(value, PurePath | str):
        return str(value)
    if isinstance(value, Sequence):
        return [to_spec(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def from_spec(spec: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo `to_spec`. Sequences come back as tuples, and paths as text."""
    if isinstance(spec, list):
        return tuple(from_spec(item, arrays) for item in spec)
    if not isinstance(spec, dict):
        return spec
    if "$array" in spec:
        return arrays[spec["$array"]]
    values = {key: from_spec(item, arrays) for key, item in spec.items()}
    if "$partial" in values:
        return partial(_storable(values.pop("$partial")), **values)
    return _storable(values.pop("$class"))(**values) if "$class" in values else values


def fingerprint(*values: Any) -> str:
    """A short hash that changes whenever any of the values does."""
    text = json.dumps(to_spec(values, {}), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _name(cls: Any) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _storable(name: str) -> type:
    if name.startswith(
        ("planum.core.", "planum.encoders.", "planum.heads.", "planum.studies.", "planum.views.")
    ):
        importlib.import_module(name.rpartition(".")[0])
    if name not in Storable.known:
        raise PlanumError(
            f"The model names {name}, which is not a part of planum. If it is your own view, "
            "encoder or head, import it in Python before you load the model."
        )
    return Storable.known[name]
