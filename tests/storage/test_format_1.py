"""Format 1 has no checksum, and is still refused unless it is whole."""

import json
import shutil
from pathlib import Path

import pytest

from planum import Model, PlanumError
from planum.storage.format_1 import check_whole

MODELS = sorted(path.parent for path in Path(__file__).parents[1].glob("stored/*/model.json"))


def objects_in(spec):
    if isinstance(spec, dict):
        yield spec
    if isinstance(spec, dict | list):
        for item in spec.values() if isinstance(spec, dict) else spec:
            yield from objects_in(item)


@pytest.mark.parametrize("folder", MODELS, ids=lambda folder: folder.name)
def test_the_loss_of_any_key_is_noticed(folder):
    described = json.loads((folder / "model.json").read_text())
    objects, unnoticed = list(objects_in(described["model"])), []
    arrays = {each["$array"] for each in objects if "$array" in each}
    check_whole(described, arrays)
    for each in objects:
        for key in list(each):
            value = each.pop(key)
            try:
                check_whole(described, arrays)
                unnoticed.append((each, key))
            except (ValueError, LookupError):
                pass
            each[key] = value
    # A tensor that several weights share stays in use, and restoring the network notices that
    # loss. One listener's fit of a view that others share may rightly be absent.
    exempt = [each["state"] for each in objects if "state" in each]
    if len(systems := described["model"]["observers"]) > 1:
        exempt += [system["branches"] for system in systems.values()]
    assert [key for each, key in unnoticed if not any(each is other for other in exempt)] == []


@pytest.mark.parametrize("damage", ["key", "bit"])
def test_a_damaged_model_of_format_1_is_refused(tmp_path, damage):
    folder = shutil.copytree(MODELS[0].with_name("sz_fusion"), tmp_path / "model")
    described = json.loads((folder / "model.json").read_text())
    tensors = bytearray((folder / "tensors.safetensors").read_bytes())
    if damage == "key":
        del described["model"]["source"]["window_s"]  # Its default must not stand in.
    else:
        tensors[-3] ^= 1
    (folder / "model.json").write_text(json.dumps(described))
    (folder / "tensors.safetensors").write_bytes(tensors)
    with pytest.raises(PlanumError, match=r"not a whole model .*(window_s|has changed)"):
        Model.load(folder)


def test_a_network_that_has_lost_a_weight_is_refused():
    model = Model.load(MODELS[0].with_name("sz_cnn"))
    name, fitted = next(iter(model.observers[""].views.items()))
    encoder = fitted.encoder(model.layouts[name], model.target.n_outputs)
    with pytest.raises(PlanumError, match="not whole"):
        encoder.restore(dict(list(fitted.state.items())[1:]))
