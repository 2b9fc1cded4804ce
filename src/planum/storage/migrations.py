"""Models in the formats of earlier releases, brought to today's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from planum.core.spec import array_hash, fingerprint, to_spec

#: Leads the fingerprint by which a model of format 1 knew its inverter.
FORMAT_1 = "format 1: "
#: Format 1 named classes by import path. Its last word is the stored name, but for these.
_RENAMED = {
    "Coding": "Regressors",
    "FittedBranch": "FittedView",
    "LayerLayout": "Layout",
    "Machine": "FittedKernelHead",
    "MachinePerReplicate": "FittedHeadFusion",
    "MeasuredLayout": "TrackLayout",
    "Scorer": "AdjustedHead",
    "WeightedMean": "FittedWeightedFusion",
}
_RENAMED_FIELDS = {
    "AdjustedHead": {"machine": "head"},
    "FittedHeadFusion": {"machines": "heads"},
    "FittedSystem": {"branches": "views", "fuser": "fusion"},
    "FittedView": {"scorer": "head"},
    "Model": {"target": "target_column"},
}
#: The shipped inverter that format 1 called "default".
_DEFAULT_INVERTER = "first"
_INVERTER_MODULES = {
    "EncoderLayers": "planum.encoders.encoder_front_end",
    "HtkMfcc": "planum.nn.front_ends",
    "LogMel": "planum.nn.front_ends",
    "PublishedNetwork": "planum.nn.tract_networks",
    "TractNetwork": "planum.nn.tract_networks",
}


def from_format_1(
    described: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """``model.json`` and the tensors, as format 2 has them."""
    if described["kind"] == "inverter":
        notes = described.get("notes", {})
        model = _renamed(described["design"]) | {"notes": notes, "weights": to_spec(arrays)}
        arrays = {array_hash(array): array for array in arrays.values()}
    else:
        model = _renamed(described["model"])
        if model["source"]["$class"] == "Interviews":
            model["source"]["by_task"] = False
        classes = model.pop("classes")
        model["target"] = (
            {"$class": "Classes", "classes": classes} if classes else {"$class": "Rating"}
        )
        for name, layout in model["layouts"].items():
            _move_origins(layout, model["views"].get(name, {}))
    return {"model": model}, arrays


def format_1_fingerprint(design: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> str:
    """What a model of format 1 knew its inverter by, unless that stood on a speech encoder."""
    spec = to_spec(design)
    for part in (spec["front_end"], spec["network"]):
        part["$partial"] = f"{_INVERTER_MODULES.get(part['$partial'])}.{part['$partial']}"
    return FORMAT_1 + fingerprint(spec, (), weights)


def _renamed(spec: Any) -> Any:
    if isinstance(spec, list):
        return [_renamed(item) for item in spec]
    if not isinstance(spec, dict):
        return spec
    spec = {key: _renamed(item) for key, item in spec.items()}
    for key in ("$class", "$partial"):
        if spec.get(key, "").startswith("planum."):
            name = spec[key].rpartition(".")[2]
            spec[key] = _RENAMED.get(name, name)
    if spec.get("$class") == "InverterChoice" and spec["name"] == "default":
        spec["name"] = _DEFAULT_INVERTER
    if spec.get("$class") == "FisherView":
        spec["trim"] = False
    fields = _RENAMED_FIELDS.get(spec.get("$class", ""), {})
    return {fields.get(key, key): item for key, item in spec.items()}


def _move_origins(layout: dict[str, Any], view: dict[str, Any]) -> None:
    """Format 1 kept an encoder's hash in its own field, and an inverter's among the origins."""
    if "weights" in layout:
        layout["origins"] = [f"the speech encoder {layout.pop('weights')}"]
    for index, origin in enumerate(layout.get("origins", ())):
        before, found, known = origin.partition("inverter ")
        if found:
            layout["origins"][index] = f"{before}an inverter"
            view.get("voice", view).get("inverter", {})["fingerprint"] = FORMAT_1 + known
