"""The pickled weights of the published inversion network, read without running any of it."""

import io
import pickle
import pickletools
from pathlib import Path
from typing import Any

import numpy as np

from planum.core.errors import PlanumError
from planum.io.files import read_bytes, reading

SHAPES = [(221, 512), (512,), (512, 512), (512,), (512, 512), (512,), (512, 18), (18,)]
WHERE = (
    "Use xrmb_si_dnn_512_512_512_withDrop_bestmodel_weights.pkl from "
    "github.com/ganesa90/speech-inversion-dnn."
)


class _Array:
    """Stands in for an array and its type, so that a file cannot make NumPy allocate or call."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: tuple) -> None:
        self.state = state

    def read(self) -> np.ndarray:
        _, shape, kind, fortran, content = self.state
        content = content.encode("latin1") if isinstance(content, str) else content
        values = np.frombuffer(content, {"f4": "<f4", "f8": "<f8"}[kind.arguments[0]])
        return values.reshape(shape, order="F" if fortran else "C").astype(np.float32)


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("numpy") and name in ("_reconstruct", "ndarray", "dtype"):
            return _Array
        raise pickle.UnpicklingError(f"it names {module}.{name}, which is not an array")


def read_published_weights(path: Path) -> list[np.ndarray]:
    """The list W0, b0, ..., W3, b3."""
    with reading(path, "the published network's weights"):
        content = bytes(read_bytes(path))
        # The unpickler would allocate whatever a length or a memo's index claims.
        for operation, argument, _ in pickletools.genops(content):
            if operation.name.endswith("PUT") and int(argument or 0) > len(content):
                raise ValueError("an index is out of range")
        loaded = _ArraysOnly(io.BytesIO(content), encoding="latin1").load()
        arrays = [each.read() for each in loaded]
    if [each.shape for each in arrays] != SHAPES or not all(np.isfinite(a).all() for a in arrays):
        raise PlanumError(f"{path} does not hold finite arrays of the shapes {SHAPES}. {WHERE}")
    return arrays
