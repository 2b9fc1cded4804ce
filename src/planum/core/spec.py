"""Settings and fitted state as plain JSON, for run records, cache keys and stored models."""

import dataclasses
import hashlib
import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

_UNSAID = ("standardise", "max_rows", "gamma_factor", "out_of_fold", "precision", "output")


class Storable:
    """Marks a class that a stored model may name. Loading builds nothing else.

    A subclass is a dataclass, or is stored as a `functools.partial` of the class. Its
    constructor only keeps and checks its arguments.
    """

    #: What the methods paragraph calls it. Without a phrase, it goes by its class's name.
    phrase = ""

    def portable(self) -> Any:
        """What a model stores in its place: a copy that needs nothing else of this machine."""
        return self


class SpecWriter:
    """Turns objects into JSON types. Cache keys and stored models each override some steps."""

    def write(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray):
            return {"$array": self.array(value)}
        if isinstance(value, Path):
            return self.path(value)
        if isinstance(value, type):
            return self.write(partial(value)) if issubclass(value, Storable) else self.name(value)
        if isinstance(value, partial) and isinstance(value.func, type) and not value.args:
            # Defaults are written out, so that a later default cannot change a stored model.
            parameters = inspect.signature(value).parameters.values()
            settings = {p.name: p.default for p in parameters if p.default is not p.empty}
            return {"$partial": self.name(value.func), **self._each(settings)}
        if dataclasses.is_dataclass(value):
            return {"$class": self.name(type(value)), **self._each(self.fields(value))}
        if isinstance(value, Mapping):
            return self._each(value)
        if isinstance(value, Sequence):
            return [self.write(item) for item in value]
        return self.other(value)

    def _each(self, values: Mapping[Any, Any]) -> dict[str, Any]:
        return {str(key): self.write(item) for key, item in values.items()}

    def name(self, cls: type) -> Any:
        return cls.__name__

    def fields(self, value: Any) -> dict[str, Any]:
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}

    def array(self, array: np.ndarray) -> str:
        return array_hash(array)

    def path(self, path: Path) -> Any:
        return str(path)

    def other(self, value: Any) -> Any:
        """Another library's object, such as an estimator or a Lightning callback."""
        if hasattr(value, "get_params"):
            settings = value.get_params(deep=False)
        else:
            public = getattr(value, "__dict__", {}).items()
            settings = {k: v for k, v in public if k[0] != "_" and isinstance(v, str | int | float)}
        return {"$class": getattr(value, "__name__", type(value).__name__), **self.write(settings)}


def to_spec(value: Any) -> Any:
    """Describe ``value`` in JSON types. An array is named by its content."""
    return SpecWriter().write(value)


def array_hash(array: np.ndarray) -> str:
    return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()[:32]


def fingerprint(*values: Any) -> str:
    """A short hash that changes whenever any of the values does."""
    return hashlib.sha256(json.dumps(to_spec(values), sort_keys=True).encode()).hexdigest()[:32]


def flatten(spec: Any, name: str = "") -> Iterator[tuple[str, bool | float | str]]:
    """Nested settings as ``("head.kernel", "rbf")`` pairs. A class gives its short name."""
    if isinstance(spec, list | tuple) and any(isinstance(item, Mapping) for item in spec):
        spec = spec[0] if len(spec) == 1 else dict(enumerate(spec))
    if not isinstance(spec, Mapping):
        yield name, spec if isinstance(spec, bool | int | float | str) else json.dumps(spec)
        return
    for key, value in spec.items():
        if key in ("$class", "$partial", "$array"):
            yield from [(name, value.rpartition(".")[2])] if name else []
        else:
            yield from flatten(value, f"{name}.{key}" if name else str(key))


def in_words(part: Any, phrase: str = "") -> str:
    """A part with its plain settings, such as "a support vector machine (kernel = rbf)"."""
    spec = to_spec(part)
    name = spec.pop("$class", None) or spec.pop("$partial")
    phrase = phrase or getattr(part, "phrase", "") or name
    settings = [
        f"{key} = {Path(value).name if Path(str(value)).is_absolute() else value}"
        for key, value in spec.items()
        if type(value) in (str, int, float) and key not in _UNSAID
    ]
    return f"{phrase} ({', '.join(settings)})" if settings else phrase
