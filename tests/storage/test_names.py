import importlib
import inspect
import pkgutil
from pathlib import Path

import pytest

import planum
from planum.core.spec import Storable
from planum.storage.names import class_named, name_of

#: Models hold these names. Add to the file, and never change or remove a line.
RELEASED = Path(__file__).with_name("names.txt").read_text().split()
#: Bases that are not built themselves.
BASES = {
    "Storable",
    "Encoder",
    "FrontEnd",
    "Network",
    "TrackNetwork",
    "PairNetwork",
    "SpectrumLearner",
}
#: A model holds what these fit, and not them.
NEVER_HELD = {"Baseline", "WeightedFusion", "EqualFusion", "HeadFusion", "LobeCNN"}


def parts():
    for module in pkgutil.walk_packages(planum.__path__, "planum."):
        for name, cls in inspect.getmembers(importlib.import_module(module.name), inspect.isclass):
            is_public = cls.__module__ == module.name and not name.startswith("_")
            if is_public and issubclass(cls, Storable) and not inspect.isabstract(cls):
                yield cls


def test_every_part_has_a_short_name_that_leads_back_to_it():
    held = {name_of(cls): cls for cls in parts() if cls.__name__ not in BASES | NEVER_HELD}
    assert sorted(held) == RELEASED
    assert {name: class_named(name) for name in RELEASED} == held


def test_ones_own_class_goes_by_its_import_path(tmp_path, monkeypatch):
    (tmp_path / "own_parts.py").write_text("class Mfcc:\n    pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    own = class_named("own_parts.Mfcc")
    assert name_of(own) == "own_parts.Mfcc" and own is not class_named("Mfcc")


def test_a_module_that_does_not_define_the_class_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "own_script.py").write_text("raise RuntimeError('This was run.')\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(planum.PlanumError, match="is not a part of planum"):
        class_named("own_script.View")
