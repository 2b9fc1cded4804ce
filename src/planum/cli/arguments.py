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
    overrides = [_quoted(override, sweep) for override in overrides]
    if sweep:
        folders = [o.partition("=")[2] for o in overrides if o.startswith("output_dir=")]
        overrides += [f"hydra.sweep.dir={folder}" for folder in folders[-1:]]
    return flags + overrides


def config_dirs(flags: list[str]) -> list[Path]:
    return [Path(folder) for flag, folder in pairwise(flags) if flag in ("--config-dir", "-cd")]


def _quoted(override: str, sweep: bool) -> str:
    key, _, value = override.partition("=")
    if not _TEXT_KEYS.fullmatch(key) or value == "null":
        return override
    if re.fullmatch(r"""('[^']*'|"[^"]*")(,('[^']*'|"[^"]*"))*""", value):
        return override
    several = sweep and key not in ("data.query", "output_dir") and not Path(value).exists()
    # Hydra reads backslashes as escapes only in front of a quote.
    parts = (
        re.sub(r'(\\*)("|$)', lambda m: m[1] * 2 + (m[2] and '\\"'), part)
        for part in (value.split(",") if several else [value])
    )
    return f"{key}=" + ",".join(f'"{part}"' for part in parts)


def _refuse_shipped_names(folder: Path) -> None:
    for own in folder.rglob("*.yaml"):
        twin = shipped("conf") / own.relative_to(folder)
        if twin.exists() and not twin.samefile(own):
            raise PlanumError(
                f"{own} has the name of a file that planum ships, which would hide it. Rename it."
            )
