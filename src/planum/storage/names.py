"""The names under which models store planum's classes, and how a user's own are found.

A stored name never changes. When a class moves or is renamed, only its place here does.
"""

import importlib
import importlib.util
import re
import sys
from pathlib import Path

from planum.core.errors import PlanumError

_PLACES = {
    "ActionUnits": "views.tables.ActionUnits",
    "AdjustedHead": "heads.adjustment.AdjustedHead",
    "AtlasParcels": "encoders.voxels.AtlasParcels",
    "Bands": "encoders.spectrum.Bands",
    "BrainView": "views.brain.BrainView",
    "Calibration": "core.calibration.Calibration",
    "ChannelAttention": "encoders.end_to_end.ChannelAttention",
    "ChannelMixing": "encoders.end_to_end.ChannelMixing",
    "Classes": "core.targets.Classes",
    "Clock": "studies.speech.clocks.Clock",
    "ColumnLayout": "views.columns.ColumnLayout",
    "ColumnsView": "views.columns.ColumnsView",
    "EncoderLayers": "inversion.encoder_front_end.EncoderLayers",
    "EstimatorHead": "heads.estimator.EstimatorHead",
    "Familiar": "evaluation.familiar.Familiar",
    "FisherVector": "encoders.fisher.FisherVector",
    "FisherView": "views.fisher.FisherView",
    "FittedEstimatorHead": "heads.estimator.FittedEstimatorHead",
    "FittedHeadFusion": "heads.fusion.FittedHeadFusion",
    "FittedKernelHead": "heads.kernel.FittedKernelHead",
    "FittedSystem": "evaluation.model.FittedSystem",
    "FittedView": "evaluation.model.FittedView",
    "FittedWeightedFusion": "heads.fusion.FittedWeightedFusion",
    "Flatten": "encoders.base.Flatten",
    "FoldResult": "training.stacker.FoldResult",
    "Formants": "views.voice.Formants",
    "HtkMfcc": "inversion.front_ends.HtkMfcc",
    "Interviews": "studies.interviews.source.Interviews",
    "InverterChoice": "inversion.inverter.InverterChoice",
    "LagCNN": "encoders.pairs.LagCNN",
    "Layout": "core.inputs.Layout",
    "LearnedParcels": "encoders.voxels.LearnedParcels",
    "Listeners": "studies.listeners.source.Listeners",
    "LobeEncoder": "encoders.lobe_cnn.LobeEncoder",
    "LogMel": "inversion.front_ends.LogMel",
    "LogSpectrum": "encoders.spectrum.LogSpectrum",
    "Logistic": "heads.kernel.Logistic",
    "MatrixCNN": "encoders.pairs.MatrixCNN",
    "MeasureLayout": "core.inputs.MeasureLayout",
    "MeasuresView": "views.measures.MeasuresView",
    "Mfcc": "views.voice.Mfcc",
    "Model": "evaluation.model.Model",
    "NormalScores": "encoders.ranks.NormalScores",
    "OpenSmileView": "views.opensmile.OpenSmileView",
    "PublishedNetwork": "inversion.networks.PublishedNetwork",
    "Rating": "core.targets.Rating",
    "Recipe": "training.network.Recipe",
    "Regressors": "core.covariates.Regressors",
    "Ridge": "heads.kernel.Ridge",
    "SVM": "heads.kernel.SVM",
    "Simulation": "studies.simulated.emotion.Simulation",
    "Size": "studies.interviews.sizes.Size",
    "SmoothedVoxels": "encoders.voxels.SmoothedVoxels",
    "SpectrumMLP": "encoders.track_network.SpectrumMLP",
    "SpeechEncoderView": "views.speech_encoder.SpeechEncoderView",
    "Spread": "core.spread.Spread",
    "Table": "views.tables.Table",
    "TrackFeatures": "views.features.TrackFeatures",
    "TrackLayout": "core.inputs.TrackLayout",
    "TractNetwork": "inversion.networks.TractNetwork",
    "TractVariables": "views.voice.TractVariables",
    "TrainingFiles": "evaluation.overlap.TrainingFiles",
    "Utterances": "studies.utterances.Utterances",
    "VoiceAndFace": "views.joint.VoiceAndFace",
    "VolumeLayout": "core.inputs.VolumeLayout",
    "VoxelMeans": "encoders.voxels.VoxelMeans",
    "VoxelPCA": "encoders.voxels.VoxelPCA",
}
_NAMES = {f"planum.{place}": name for name, place in _PLACES.items()}


def name_of(cls: type) -> str:
    """A short name for one of planum's classes, and the import path for any other."""
    path = f"{cls.__module__}.{cls.__qualname__}"
    return _NAMES.get(path, path)


def class_named(name: str) -> type:
    """Undo `name_of`. A module is imported only if its source defines a class of that name."""
    path = f"planum.{_PLACES[name]}" if name in _PLACES else name
    module, _, own_name = path.rpartition(".")
    if module in sys.modules or _defines(module, own_name):
        found = getattr(importlib.import_module(module), own_name, None)
        if isinstance(found, type):
            return found
    raise PlanumError(
        f"The model needs the class {name}, which is not a part of planum. If it is your own, "
        "install its module, or pass the folder that holds it as --config-dir or in PYTHONPATH."
    )


def _defines(module: str, name: str) -> bool:
    if module.partition(".")[0] in sys.stdlib_module_names:
        return False
    try:
        source = Path(importlib.util.find_spec(module).origin).read_bytes()  # type: ignore[union-attr, arg-type]
    except (ImportError, ValueError, AttributeError, TypeError, OSError):
        return False
    return bool(re.search(rb"^\s*class %b\b" % re.escape(name).encode(), source, re.MULTILINE))
