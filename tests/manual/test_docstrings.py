"""Whatever users can name documents each of its parameters."""

import inspect
import re
from pathlib import Path

import pytest
from hydra.utils import get_object

import planum

ROOT = Path(__file__).parents[2]


def texts(*patterns):
    return [file.read_text("utf-8") for pattern in patterns for file in ROOT.glob(pattern)]


def public_names():
    """What planum exports, what its settings build, and what the manual imports."""
    yield from (f"planum.{name}" for name in planum.__all__)
    for text in texts("conf/**/*.yaml", "docs/**/*.md"):
        yield from re.findall(r"_target_: (planum[\w.]+)", text)
    for text in texts("README.md", "docs/**/*.md", "notebooks/*.ipynb", "examples/*.py"):
        for module, names in re.findall(r"from (planum[\w.]*) import ([\w, ]+)", text):
            yield from (f"{module}.{name}" for name in names.split(", "))


def public_methods(cls):
    """Its own methods, less the hooks that torch, Lightning or scikit-learn define and call."""
    foreign = [base for base in cls.__mro__ if not base.__module__.startswith("planum")]
    for name, method in inspect.getmembers(cls, inspect.isroutine):
        is_hook = name != "forward" and any(hasattr(base, name) for base in foreign)
        if name in vars(cls) and not name.startswith("_") and not is_hook:
            yield method


def public_surface():
    named = [get_object(name) for name in public_names()]
    methods = [each for name in planum.__all__ for each in public_methods(getattr(planum, name))]
    return {
        each.__qualname__: each
        for each in [*named, *methods]
        if callable(each) and not (inspect.isclass(each) and issubclass(each, Exception))
    }


def documented(item):
    """The names in its NumPy-style docstring. A base class documents the fields that it adds."""
    owners = item.__mro__ if inspect.isclass(item) else [item]
    docstrings = [inspect.getdoc(o) or "" for o in owners if o.__module__.startswith("planum")]
    entries = re.findall(r"^\**(\w[\w, ]*)\n {4}\S", "\n".join(docstrings), re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


SURFACE = public_surface()


def test_the_surface_has_exports_their_methods_settings_and_the_manual_s_imports():
    assert {"Experiment", "Model.predict", "SVM", "write_report"} <= set(SURFACE)


@pytest.mark.parametrize("name", sorted(SURFACE))
def test_every_parameter_is_documented(name):
    item = SURFACE[name]
    assert item.__doc__
    assert set(inspect.signature(item).parameters) - {"self"} - documented(item) == set()
