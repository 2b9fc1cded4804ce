"""An atlas with its regions' names, their grouping into lobes, and the test of an image's space."""

import re
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from os.path import commonprefix
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy import ndimage

from planum.core.errors import PlanumError
from planum.io.cells import is_number, numbers
from planum.io.files import read_text, reading, suffix, visible
from planum.io.images import Grid, Image, read_volume, stem
from planum.io.tables import read_table

LOBES = Path(__file__).with_name("lobes.tsv")
_NATIVE_SPACE = re.compile(r"space-(T1w|T2w|anat|func|boldref|orig|individual|scanner)_")
_MARGIN_MM = 10.0
_INDEX_COLUMNS = ("index", "id", "value", "number", "label", "label_id", "roi_id", "roi_label")
_NAME_COLUMNS = ("name", "label", "region", "label_name", "region_name", "roi_name", "roi")
_SIDES = {"l": "left", "lh": "left", "r": "right", "rh": "right"}


@dataclass(frozen=True, eq=False)
class Atlas:
    """Numbered regions on a grid, their names, and the numbers in each lobe and in ``all``."""

    path: Path
    labels: np.ndarray
    grid: Grid
    lobes: Mapping[str, list[int]]
    names: Mapping[int, str]

    def mask(self, region: str, grid: Grid) -> np.ndarray:
        """The voxels of ``grid`` whose centres lie in a lobe, or in the regions of some name.

        A name has to hold all the words of ``region``, in any order and case.
        """
        wanted = _words(region)
        named = [label for label, name in self.names.items() if wanted and wanted <= _words(name)]
        if not (members := self.lobes.get(region.lower(), self.lobes.get(region, named))):
            alike = get_close_matches(region, list(self.names.values()), 3, cutoff=0)
            raise PlanumError(
                f"data.regions names {region!r}, which is no file, and no lobe or region of "
                f"{self.path.name}. Use {', '.join(self.lobes)}, brain, a mask file, or words from "
                f"the atlas's names, such as {', '.join(alike)}."
            )
        return np.isin(self.grid.resample(self.labels, grid), members)


def _words(name: str) -> set[str]:
    return {_SIDES.get(word, word) for word in re.findall(r"[^\W_]+", name.casefold())}


def read_atlas(
    path: str | Path | None, names: str | Path | None = None, lobes: str | Path | None = None
) -> Atlas:
    """Read an atlas, or without ``path`` have Nilearn fetch AAL.

    Parameters
    ----------
    names
        The table of its regions. The default is the one beside it that fits.
    lobes
        A table of ``region`` names, in which ``*`` stands for any text, and their ``lobe``.
    """
    path = Path(path or _download())
    volume, grid = read_volume(path)
    labels = np.rint(volume.clip(0, 2**30)).astype(np.int32)
    if np.abs(volume - labels).max() > 0.01 or not labels.any():
        raise PlanumError(
            f"The atlas {path} does not hold whole region numbers. If you resampled it, do so "
            "again by nearest neighbour, or give the original: planum resamples it."
        )
    named = _names(path, set(np.unique(labels[labels > 0]).tolist()), names)
    table = read_table(Path(lobes or LOBES), required=("region", "lobe"))
    members: dict[str, list[int]] = {}
    for pattern, lobe in zip(table["region"].str.lower(), table["lobe"], strict=True):
        found = [label for label, name in named.items() if fnmatchcase(name.lower(), pattern)]
        if found and lobe:
            members.setdefault(lobe, []).extend(found)
    if lobes and not members:
        raise PlanumError(
            f"No region of {path.name}, such as {next(iter(named.values()))}, is in the lobe "
            f"table {lobes}. Give the atlas's own names in its region column."
        )
    cerebrum = sorted({label for found in members.values() for label in found})
    if not lobes and 2 * len(cerebrum) < len(named):  # Not AAL: a few names match by accident.
        members, cerebrum = {}, list(named)
    return Atlas(path, labels, grid, {"all": cerebrum, **members}, named)


class SpaceCheck:
    """Refuses images on one grid that do not lie where an atlas does.

    A header's claim alone proves little, because many tools write "scanner" or "aligned" on
    normalised images. This catches a wrong space, and cannot judge a poor registration.
    """

    def __init__(self, atlas: Atlas, grid: Grid) -> None:
        self.atlas, self.grid = atlas, grid
        self.cerebrum = atlas.mask("all", grid)
        elsewhere = atlas.grid.resample(atlas.labels, grid) == 0
        self.far = ndimage.distance_transform_edt(elsewhere, grid.voxel_mm) > _MARGIN_MM
        whole = np.isin(atlas.labels, atlas.lobes["all"]).sum() * atlas.grid.voxel_mm.prod()
        self.covered = self.cerebrum.sum() * grid.voxel_mm.prod() / whole

    def __call__(self, image: Image) -> None:
        if reason := self._from_header(image) or self._from_signal(image):
            raise PlanumError(
                f"{image.path} is not in the space of the atlas {self.atlas.path.name}: {reason}. "
                "Normalise it to the atlas's template, or set data.regions to [brain] or to "
                "mask files in the image's own space."
            )

    def _from_header(self, image: Image) -> str | None:
        if native := _NATIVE_SPACE.search(image.path.name):
            return f"its name says {native[0][:-1]}"
        if image.space == "none":
            return "its header has neither a qform nor an sform, so left and right are unknown"
        if image.space != "template" and self.grid.tilt_degrees > 0.1:
            return f"its slices are tilted by {self.grid.tilt_degrees:.1f} degrees, as in a scanner"
        if self.covered < (0.001 if image.space == "template" else 0.75):
            return f"its grid ({self.grid}) holds only {self.covered:.0%} of the atlas"
        return None

    def _from_signal(self, image: Image) -> str | None:
        # A scalp puts signal outside the atlas, and a slab of slices leaves part of it empty.
        # Only a misplaced image does both.
        volume = np.nan_to_num(next(image.volumes(self.grid)), posinf=0, neginf=0)
        signed = volume.min() < -0.1 * volume.max()
        head = volume != 0 if signed else volume > volume.mean(dtype=np.float64)
        outside = (head & self.far).sum() / max(head.sum(), 1)
        empty = 1 - head[self.cerebrum].mean()
        if min(outside, empty) > 0.15:
            return (
                f"{outside:.0%} of its signal lies over {_MARGIN_MM:g} mm from any region, and "
                f"{empty:.0%} of the atlas gets none"
            )
        return None


def _download() -> str:
    from nilearn import datasets

    try:
        return datasets.fetch_atlas_aal(version="SPM12", verbose=0).maps
    except Exception as error:  # Nilearn passes on whatever the network or the archive raises.
        raise PlanumError(
            f"Lobes need an atlas, and Nilearn could not download AAL ({type(error).__name__}). "
            "Set data.atlas to an AAL image with its table of names beside it, such as aal.nii.gz "
            "from MRIcron, or set data.regions to [brain] or to mask files."
        ) from error


def _names(atlas: Path, labels: set[int], given: str | Path | None) -> dict[int, str]:
    """Regions' names, from the complete table whose file name is most like the atlas's."""
    beside = [p for p in visible(atlas.parent, "*") if p.is_file() and p.stat().st_size < 2**20]
    for path in visible(atlas.absolute().parent.parent, "*.xml"):  # FSL's lie one folder up.
        with suppress(PlanumError):
            if f"/{stem(atlas)}<" in read_text(path):
                given = given or path
    fitting: dict[int, list[dict[int, str]]] = {}
    for path in [Path(given)] if given else beside:
        shared = len(commonprefix([path.name.lower(), stem(atlas).lower()]))  # noqa: RUF071
        # Any file may lie beside an atlas. Only the one that was named has to be a table.
        with nullcontext() if given else suppress(PlanumError), reading(path, "an atlas's names"):
            for named in _numberings(path):
                # A longer table under another name is probably that of another version.
                own = given or shared == len(stem(atlas)) or len(named) <= len(labels) + 1
                if own and labels <= named.keys():
                    fitting.setdefault(shared, []).append({n: named[n] for n in sorted(labels)})
    best = fitting[max(fitting)] if fitting else []
    if not best or any(named != best[0] for named in best):
        fault = "Several tables that disagree name" if best else "No table names"
        where = f"in {given}" if given else "beside it"
        raise PlanumError(
            f"{fault} the {len(labels)} regions of {atlas} ({min(labels)} to {max(labels)}) "
            f"{where}. Set data.atlas_names to the atlas's .txt or .xml file, or to a table with "
            "the columns index and name."
        )
    return best[0]


def _numberings(path: Path) -> Iterator[dict[int, str]]:
    """Each way in which a file numbers regions. AAL's text files give an index and a code."""
    if suffix(path) == ".xml":
        root = ElementTree.parse(path)
        # FSL numbers a probabilistic atlas's volumes from 0, and its summary's regions from 1.
        first = root.findtext("header/type", "").strip().lower().startswith("probab")
        named = {}
        for region in root.iter("label"):
            number = int(region.get("index") or region.findtext("index", "")) + first
            named[number] = region.findtext("name", region.text or "").strip()
        yield named
    elif suffix(path) == ".txt":
        lines = [line.partition("#")[0].strip() for line in read_text(path).splitlines()]
        lines = [line for line in lines if any(map(str.isdigit, line.split()))]  # Not a header.
        rows, names = [line.split() for line in lines], list(map(_name_in, lines))
        for column in zip(*rows, strict=False):
            if all(map(str.isdigit, column)) and len(set(column)) == len(column):  # No colour.
                yield dict(zip(map(int, column), names, strict=True))
    elif suffix(path) in (".csv", ".tsv", ".xlsx"):
        table = read_table(path)
        numeric = [name for name in table if all(map(is_number, table[name]))]
        name = next((n for n in _NAME_COLUMNS if n in table and n not in numeric), None)
        for index in _INDEX_COLUMNS:  # An "index" may only count the rows.
            if name and index in numeric:
                yield dict(zip(map(int, numbers(table, index, path)), table[name], strict=True))


def _name_in(line: str) -> str:
    """The longest word, since AAL also gives an abbreviation; or all of a name with spaces."""
    cells = [cell.strip() for cell in line.split("\t" if "\t" in line else None)]
    words = [cell for cell in cells if not is_number(cell)]
    return max(words, key=len, default="") if re.search("[_\t]", line) else " ".join(words)
