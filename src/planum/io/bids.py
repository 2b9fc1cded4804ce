"""BIDS naming: inherited sidecars, the times of a run's scans, and fMRIPrep's folders."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from planum.core.errors import PlanumError
from planum.io.files import decode, read_bytes, reading, visible
from planum.io.images import Image, stem

_LONGEST_TR_S = 30.0


@dataclass(frozen=True)
class Timing:
    """Scan ``n`` was taken at ``start_s + n * tr_s`` on the events' clock.

    ``source`` says where the TR was found: "data.tr_s", "the sidecar" or "the header".
    """

    tr_s: float
    start_s: float
    note: str
    source: str


def read_timing(
    image: Image, tr_s: float | None = None, slice_time: float | None = None, removed_scans: int = 0
) -> Timing:
    """Take each value from the argument, else from the sidecar, else from the header.

    Parameters
    ----------
    slice_time
        The moment to which slice timing was corrected, as a share of the TR.
    removed_scans
        Scans that were deleted from the start, although the events' clock counts them.
    """
    sidecar, note, source = _sidecar(image.path), "", "data.tr_s"
    if "VolumeTiming" in sidecar:
        raise PlanumError(f"{image.path} has a VolumeTiming. planum needs evenly spaced scans.")
    if tr_s is None:
        stated, header = sidecar.get("RepetitionTime"), image.header_tr_s
        found = header if stated is None else _number(stated, "RepetitionTime", image)
        if found is not None and found >= 100:
            found, note = found / 1000, f"A TR of {found:g} was read as milliseconds."
        if found is None or not 0.05 <= found <= _LONGEST_TR_S:
            raise PlanumError(
                f"{image.path} has {'no TR' if found is None else f'a TR of {found:g} s'}. Set "
                f"data.tr_s, or give RepetitionTime in seconds in {stem(image.path)}.json."
            )
        if stated is not None and header and abs(header - found) > 1e-3 and not note:
            note = f"The TR is the sidecar's {found:g} s, not the header's {header:g} s."
        tr_s, source = found, "the header" if stated is None else "the sidecar"
    if slice_time is not None:
        start_s = slice_time * tr_s
    elif "StartTime" in sidecar:
        start_s = _number(sidecar["StartTime"], "StartTime", image)
    else:  # fMRIPrep corrects to the middle of the scan.
        start_s = tr_s / 2 if sidecar.get("SliceTimingCorrected") is True else 0.0
    return Timing(tr_s, start_s + removed_scans * tr_s, note, source)


def entities(path: Path) -> dict[str, str]:
    """The ``key-value`` parts of a name. Run 01 is run 1."""
    pairs = dict(part.split("-", 1) for part in stem(path).split("_") if "-" in part)
    if "run" in pairs:
        pairs["run"] = pairs["run"].lstrip("0") or "0"
    return pairs


def inherited(path: Path, ending: str, folder: Path | None = None) -> Iterator[Path]:
    """Files that apply to ``path`` by BIDS's inheritance principle, the most specific first."""
    own = entities(path).items()
    if not own:
        return
    folder = folder or path.parent
    for level in (folder, *folder.parents[:3]):
        named = [*visible(level, f"*-*{ending}"), *visible(level, ending.lstrip("_"))]
        found = [p for p in named if entities(p).items() <= own]
        yield from sorted(found, key=lambda p: (-len(entities(p)), p))
        if (level / "dataset_description.json").exists():
            return


def find_confounds(bold: Path) -> Path | None:
    """fMRIPrep's table beside a run, or SPM's ``rp_*.txt`` in a folder of scans."""
    if bold.is_dir():
        found = visible(bold, "rp_*.txt")
        return found[0] if len(found) == 1 else None
    tables = sorted(visible(bold.parent, "*_desc-confounds_*.tsv"), key=lambda p: (len(p.name), p))
    own = [p for p in tables if f"{stem(bold)}_".startswith(p.name.split("desc-confounds")[0])]
    return own[-1] if own else None


def list_fmriprep(folder: Path, space: str | None, bids_dir: str | Path | None) -> pd.DataFrame:
    """A manifest of the preprocessed runs in an fMRIPrep folder, or in the data set above it."""
    roots = [folder, folder / "fmriprep", folder / "derivatives/fmriprep", folder / "derivatives"]
    pattern = "sub-*/**/func/*_desc-preproc_bold.nii*"
    root = next((root.resolve() for root in roots if visible(root, pattern)), None)
    if root is None:
        raise PlanumError(
            f"The folder {folder} holds no {pattern}. Set data.manifest to fMRIPrep's output, or "
            "to a table."
        )
    spaces: dict[str, list[Path]] = {}
    for path in visible(root, pattern):
        named = entities(path)
        variant = "".join(f"_{key}-{named[key]}" for key in ("cohort", "res") if key in named)
        spaces.setdefault(named.get("space", "native") + variant, []).append(path)
    if space:  # fMRIPrep's own option parts them by colons.
        parts = space.replace(":", "_").split("_")
        wanted = [
            s for s in spaces if s.startswith(parts[0]) and set(parts[1:]) <= set(s.split("_"))
        ]
        wanted = ["_".join(parts)] if "_".join(parts) in spaces else wanted
    else:
        wanted = [s for s in spaces if s.startswith("MNI") or len(spaces) == 1]
    if len(wanted) != 1:
        raise PlanumError(f"Set data.space to one of those in {root}: {', '.join(spaces)}.")
    raw = [Path(bids_dir).resolve()] if bids_dir else [root / "sourcedata/raw", *root.parents[:2]]
    rows = []
    for path in spaces[wanted[0]]:
        places = [base / path.parent.relative_to(root) for base in (root, *raw)]
        places = [place for place in places if place.is_dir() or bids_dir]
        events = next((e for p in places for e in inherited(path, "_events.tsv", p)), None)
        named = entities(path)
        rows.append({
            "id": stem(path).split("_space-")[0].removesuffix("_desc-preproc_bold"),
            "subject": f"sub-{named.get('sub', '')}",
            "session": named.get("ses", ""),
            "task": named.get("task", ""),
            "run": named.get("run", "1"),
            "bold": str(path),
            "events": str(events or ""),
        })  # fmt: skip
    if not any(row["events"] for row in rows):
        raise PlanumError(
            f"No run in {root} has an events file, since fMRIPrep does not copy them. Set "
            "data.bids_dir to the raw BIDS data set."
        )
    return pd.DataFrame(rows)


def _sidecar(image: Path) -> dict[str, Any]:
    """The values of every JSON file that applies to an image. The most specific file wins."""
    paths = [image.with_name(f"{stem(image)}.json")]
    if image.is_dir() and len(inside := visible(image, "*.json")) == 1:
        paths += inside
    values: dict[str, Any] = {}
    for path in [*paths, *inherited(image, "_bold.json")]:
        if path.is_file() or path.is_symlink():
            with reading(path, "a JSON sidecar"):
                values = {**json.loads(decode(read_bytes(path))), **values}
    return values


def _number(value: Any, key: str, image: Image) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if abs(number := float(value)) < 1e6:
            return number
    raise PlanumError(f"The sidecar of {image.path} has {key} {value!r}. Expected seconds.")
