"""What users type, put the way that Hydra needs it."""

import re
from itertools import pairwise
from pathlib import Path

from planum.core.errors import PlanumError
from planum.core.resources import shipped

#: Hydra's grammar would choke on their commas and brackets, or read 2024_01 as a number.
_TEXT_KEYS = re.compile(
    r"\+*(model|.*_dir|data\.(manifest|query|target|atlas|columns\..*)|.*\.(path|weights))"
)
#: Lists of the manifest's columns, whose names may hold anything.
_COLUMN_LISTS = ("covariates", "regress_out", "data.confounds", "data.tables")
_FLAGS_WITH_VALUE = {"--cfg", "-c", "--package", "-p", "--config-dir", "-cd", "--info", "-i"}


def choices() -> dict[str, list[str]]:
    """The shipped config groups and their options."""
    groups = sorted(
        path for path in shipped("conf").iterdir() if path.is_dir() and path.name != "job"
    )
    return {group.name: sorted(option.stem for option in group.glob("*.yaml")) for group in groups}


def for_hydra(arguments: list[str]) -> list[str]:
    """Flags first, and then the overrides, with paths and queries quoted."""
    flags, overrides, words = [], [], iter(arguments)
    for word in words:
        if word.startswith("--") and "=" in word:
            flags += word.split("=", 1)
        elif word.startswith("-"):
            flags += [word, next(words, "")] if word in _FLAGS_WITH_VALUE else [word]
        elif "=" in word or word.startswith("~"):
            overrides.append(word)
        else:
            raise PlanumError(
                f"{word!r} is not a setting. Write key=value, and put quotes around one that "
                "holds spaces."
            )
    for folder in config_dirs(flags):
        _refuse_shipped_names(folder)
    sweep = bool({"-m", "--multirun"} & set(flags))
    return flags + [each for override in overrides for each in _forced(_quoted(override, sweep))]


def config_dirs(flags: list[str]) -> list[Path]:
    return [Path(folder) for flag, folder in pairwise(flags) if flag in ("--config-dir", "-cd")]


def _quoted(override: str, sweep: bool) -> str:
    key, _, value = override.partition("=")
    if value == "null":
        return override
    if not _TEXT_KEYS.fullmatch(key):
        every = key.lstrip("+") in _COLUMN_LISTS
        return override if value.isascii() and not every else f"{key}={_words(value, every)}"
    if re.fullmatch(r"""('[^']*'|"[^"]*")(,('[^']*'|"[^"]*"))*""", value):
        return override
    several = sweep and key not in ("data.query", "output_dir") and not Path(value).exists()
    return f"{key}=" + ",".join(map(_text, value.split(",") if several else [value]))


def _words(value: str, every: bool) -> str:
    """Quote the words of a list or a mapping that are not ASCII, or ``every`` one."""
    marks = r"\[\],{}:" if "{" in value else r"\[\],"

    def quote(found: re.Match[str]) -> str:
        word = found[0].strip()
        plain = word in ("", "null") or word[0] in "'\"" or (word.isascii() and not every)
        return found[0] if plain else _text(word)

    return re.sub(rf"""\s*'[^']*'|\s*"[^"]*"|[^{marks}]+""", quote, value)


def _text(word: str) -> str:
    # Hydra reads backslashes as escapes only in front of a quote.
    return '"' + re.sub(r'(\\*)("|$)', lambda m: m[1] * 2 + (m[2] and '\\"'), word) + '"'


def _forced(override: str) -> list[str]:
    """A mapping with free names needs no ``+``. Fusions replace the experiment's."""
    key = override.partition("=")[0]
    if key == "systems.fuse":
        return ["systems.fuse=null", f"++{override}"]
    is_open = re.fullmatch(r"(data\.columns|systems\.fuse|prevalence)(\..+)?", key)
    return [f"++{override}" if is_open else override]


def _refuse_shipped_names(folder: Path) -> None:
    for own in folder.rglob("*.yaml"):
        twin = shipped("conf") / own.relative_to(folder)
        if twin.exists() and not twin.samefile(own):
            raise PlanumError(
                f"{own} has the name of a file that planum ships, which would hide it. Rename it."
            )
