"""From a composed config to objects, with a plain message for anything mistyped."""

import gc
import inspect
import re
import types
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from planum.core.errors import PlanumError, unknown_setting
from planum.core.resources import shipped

_SIMPLE = {
    bool: (bool,),
    int: (int,),
    float: (int, float),
    str: (str,),
    types.NoneType: (types.NoneType,),
}
_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    types.NoneType: "null",
}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Importing torch and Lightning makes a million lasting objects, which need no scanning."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@_collector_paused()
def build(config: DictConfig, key: str) -> Any:
    """Instantiate ``config[key]``, once every key in the config has been checked."""
    try:
        plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise PlanumError(
            f"This command needs {error.full_key}=... See planum --help for an example."
        ) from error
    except OmegaConfBaseException as error:
        raise PlanumError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    known = _root_keys()
    for name in plain:
        _check_known(name, "", known)
    # The job only repeats other sections. It is last, so that a typo is found before torch loads.
    for name in sorted(plain, key=lambda name: (name == "job", name != "data")):
        for path, node in _targets(plain[name], name):
            _check(node, path)
    try:
        return instantiate(plain[key], _convert_="all")
    except InstantiationException as error:
        if isinstance(error.__cause__, PlanumError):
            raise error.__cause__ from None
        raise PlanumError(f"A setting is wrong: {error}") from error


def _root_keys() -> set[str]:
    """The shipped files' top-level keys and groups, so that a typo in a user's own YAML shows."""
    root = shipped("conf")
    keys = {path.name for path in root.iterdir() if path.is_dir()}
    for path in (*root.glob("*.yaml"), *root.glob("experiment/*.yaml")):
        keys |= set(re.findall(r"^(\w+):", path.read_text(encoding="utf-8"), re.MULTILINE))
    return keys


def _targets(node: Any, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(node, dict) and "_target_" in node:
        yield path, node
    elif isinstance(node, dict) and path.count(".") == 1 and path.startswith("views."):
        raise PlanumError(
            f"{path} is not one of this experiment's views. Check its spelling, and list it in "
            "view=[...]. A view of your own needs a _target_."
        )
    children = (
        node.items()
        if isinstance(node, dict)
        else enumerate(node)
        if isinstance(node, list)
        else ()
    )
    for key, child in children:
        yield from _targets(child, f"{path}.{key}")


def _check(node: dict[str, Any], path: str) -> None:
    """Refuse unknown and mistyped settings. One that is declared as a `Path` becomes one."""
    try:
        parameters = inspect.signature(get_object(node["_target_"])).parameters
    except ImportError as error:
        raise PlanumError(
            f"{path}._target_ is {node['_target_']}, which cannot be imported. Check its spelling. "
            "If it is your own, pass its folder as --config-dir."
        ) from error
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for key, value in node.items():
        if not key.startswith("_"):
            _check_known(key, f"{path}.", parameters)
            annotation = parameters[key].annotation
            kinds = (
                get_args(annotation) if isinstance(annotation, types.UnionType) else (annotation,)
            )
            if isinstance(value, str) and set(kinds) - {types.NoneType} == {Path}:
                node[key] = Path(value).expanduser().absolute()
            if set(kinds) <= set(_SIMPLE) and not any(
                type(value) in _SIMPLE[kind] for kind in kinds
            ):
                expected = " or ".join(_WORDS[kind] for kind in kinds)
                raise PlanumError(f"{path}.{key} is {value!r}. Expected {expected}.")


def _check_known(key: str, prefix: str, known: Collection[str]) -> None:
    if key not in known:
        raise unknown_setting(key, prefix, known)
