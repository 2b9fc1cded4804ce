"""What a whole model of format 1 holds. That format has no checksum to show a lost key."""

from collections.abc import Collection, Iterator
from typing import Any

_SOURCE = "manifest target regression query columns"
_TRACK_VIEW = "channels delay_s delay_frames n_delays bands features"
_TRACK_LAYOUT = "shape channels form rate_hz delays_frames n_delays bands"
_END_TO_END = "n_delays inverter inverter_learning_rate output recipe"
_KEYS = {
    "ActionUnits": _TRACK_VIEW,
    "Bands": "bands log",
    "BrainView": "methods cnn cnn_head",
    "ChannelAttention": _END_TO_END,
    "ChannelMixing": f"{_END_TO_END} n_mixtures",
    "Clock": "rate_hz slowest_hz equalised",
    "Coding": "levels",
    "EncoderLayers": "model layers",
    "FisherVector": "n_components neutral improved",
    "FisherView": "n_components neutral improved",
    "FittedBranch": "encoder state scorer",
    "FittedSystem": "branches fuser",
    "Formants": _TRACK_VIEW,
    "Interviews": f"{_SOURCE} window_s windows_per_sample whole_turns single_speaker cut_silences "
    "max_pause_s max_gap_s max_mismatch_s channel face_rate_hz equalise tables simulated_query "
    "clocks",
    "InverterChoice": "name path",
    "LagCNN": "width dilations dropout output recipe",
    "LayerLayout": "shape channels weights",
    "Layout": "shape channels",
    "Listeners": f"{_SOURCE} regions atlas atlas_names lobes hrf_delay_s frame_s tr_s slice_time "
    "removed_scans skip_scans high_pass_s confounds space bids_dir simulation",
    "LobeEncoder": "preset crop optimiser epochs learning_rate batch_size",
    "LogMel": "n_bands",
    "Logistic": "standardise max_rows C",
    "Machine": "mean scale coef bias support gamma mirrored",
    "MachinePerReplicate": "machines",
    "MatrixCNN": "width dilations dropout output recipe",
    "MeasuredLayout": f"{_TRACK_LAYOUT} origins",
    "Mfcc": _TRACK_VIEW,
    "Model": "source views layouts main target classes observers regressed_out simulated",
    "OpenSmileView": "feature_set",
    "Recipe": "epochs batch_size learning_rate weight_decay patience validation_share",
    "Ridge": "standardise max_rows alpha",
    "SVM": "standardise max_rows kernel C gamma gamma_factor",
    "Scorer": "machine slope",
    "Simulation": "listeners utterances runs voxel_mm seed",
    "SpectrumMLP": "width dropout output recipe",
    "SpeechEncoderView": "model precision",
    "Table": f"{_TRACK_VIEW} column",
    "TrackFeatures": "form scales encoders",
    "TrackLayout": _TRACK_LAYOUT,
    "TractNetwork": "width dilations stem_frames dropout",
    "TractVariables": f"{_TRACK_VIEW} inverter through_inverter",
    "Utterances": f"{_SOURCE} min_duration_s",
    "VoiceAndFace": f"{_TRACK_VIEW} voice",
    "VolumeLayout": "shape channels mask affine",
    "VoxelPCA": "pooling",
    "WeightedMean": "weights offsets filters centre",
}
#: The keys that hold plain mappings. Any other object in a part of ours says what it is.
_MAPPINGS = ("branches", "clocks", "columns", "layouts", "levels", "observers", "state", "views")


def check_whole(described: dict[str, Any], arrays: Collection[str]) -> None:
    """Raise `ValueError` if ``model.json`` has lost a key."""
    if described["kind"] == "inverter":
        list(_arrays_in(described["design"], "design", is_mapping=True))
        return
    model = described["model"]
    if set(arrays) - set(_arrays_in(model, "model")):
        raise ValueError("model.json leaves some tensors unused")
    fitted = {name for system in model["observers"].values() for name in system["branches"]}
    if fitted - set(model["layouts"]):
        raise ValueError("model.json lacks the layout of a view")
    # The brain view, or one of the user's own, may give systems of other names.
    others = [view for name, view in model["views"].items() if name not in model["layouts"]]
    has_own = any(not view["$class"].startswith("planum.") for view in model["views"].values())
    for name, layout in model["layouts"].items():
        if not (name in model["views"] or has_own or ("/" in name and others)):
            raise ValueError(f"model.json lacks the view of {name}")
        if "face files" in layout.get("origins", ()) and "face" not in model["source"]["clocks"]:
            raise ValueError("model.json lacks the clock of the face files")


def _arrays_in(spec: Any, place: str, *, is_mapping: bool = False) -> Iterator[str]:
    """The arrays that ``spec`` names, checking each part on the way."""
    if isinstance(spec, list):
        for item in spec:
            yield from _arrays_in(item, place, is_mapping=is_mapping)
    elif isinstance(spec, dict) and "$array" in spec:
        yield spec["$array"]
    elif isinstance(spec, dict):
        name = spec.get("$class") or spec.get("$partial") or ""
        if not (name or is_mapping):
            raise ValueError(f"model.json does not say what {place} is")
        is_ours = name.startswith("planum.")
        for key in _KEYS.get(name.rpartition(".")[2], "").split() if is_ours else ():
            if key not in spec:
                raise ValueError(f"model.json lacks {place}.{key}")
        for key, item in spec.items():
            if is_ours:
                plain = key in _MAPPINGS
            else:  # A class of the user's own may hold anything.
                plain = bool(name) or place.rpartition(".")[2] not in ("design", *_MAPPINGS)
            yield from _arrays_in(item, f"{place}.{key}", is_mapping=plain)
