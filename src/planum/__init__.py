"""Cross-validated results from speech, faces and brain responses.

Names load on first use, so ``import planum`` is instant.
"""

import importlib
from typing import Any

from planum.core.resources import ensure_compile_cache

__version__ = "0.2.0"

_HOMES = {
    "Experiment": "evaluation.experiment",
    "Model": "evaluation.model",
    "LobeCNN": "encoders.lobe_cnn",
    "BandMeans": "nn.tdec",
    "PlanumError": "core.errors",
    "SpeechInverter": "inversion.inverter",
    "StackingCallback": "training.stacking",
    "StudyDataModule": "training.datamodule",
    "TDECCorrelation": "nn.tdec",
    "TDECEigenspectrum": "nn.tdec",
    "TDECTransformer": "nn.transformer",
}

__all__ = sorted(_HOMES)

ensure_compile_cache()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'planum' has no attribute {name!r}")
    return getattr(importlib.import_module(f"planum.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
