"""Brain images: NIfTI-1 and -2, Analyze pairs and folders of scans, read a volume at a time."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.openers import ImageOpener
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from nibabel.volumeutils import array_from_file
from scipy import ndimage

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.files import reading

SUFFIXES = (".nii", ".nii.gz", ".hdr", ".hdr.gz")
_KIND = "a NIfTI or Analyze image"
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_TEMPLATE_CODES = (3, 4, 5)  # Talairach, MNI and any other template, in NIfTI's numbering.
_UNTURNED = np.array([[0, 1], [1, 1], [2, 1]])
_BEST_COMPRESSION = 1032  # Deflate's limit.


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxels in the world: ``affine`` takes indices to millimetres right, forward and up."""

    shape: tuple[int, ...]
    affine: np.ndarray

    def __str__(self) -> str:
        size = " x ".join(f"{mm:.3g}" for mm in self.voxel_mm)
        corner = ", ".join(f"{mm:.5g}" for mm in self.affine[:3, 3])
        axes = "".join(nibabel.aff2axcodes(self.affine))
        tilt = f", tilted {self.tilt_degrees:.2g} degrees" if self.tilt_degrees > 0.01 else ""
        shape = " x ".join(map(str, self.shape))
        return f"{shape} voxels of {size} mm, {axes} from ({corner}){tilt}"

    @property
    def voxel_mm(self) -> np.ndarray:
        return nibabel.affines.voxel_sizes(self.affine)

    @property
    def tilt_degrees(self) -> float:
        return float(np.degrees(np.nan_to_num(nibabel.affines.obliquity(self.affine)).max()))

    def turn_to(self, other: "Grid") -> np.ndarray | None:
        """The swaps and flips of axes that give ``other``; None if its voxels lie elsewhere."""
        turn = io_orientation(np.linalg.solve(other.affine, self.affine))
        shape = tuple(np.array(self.shape)[np.argsort(turn[:, 0])])
        affine = self.affine @ inv_ornt_aff(turn, self.shape)
        alike = shape == other.shape and np.allclose(affine, other.affine, rtol=0, atol=2e-3)
        return turn if alike else None

    def resample(self, volume: np.ndarray, onto: "Grid") -> np.ndarray:
        """``volume`` at each voxel centre of ``onto``, by nearest neighbour; zero outside."""
        nudged = onto.affine.astype(float)
        nudged[:3, 3] += 1e-3  # Ties then fall the same way in the world, whatever the axis order.
        step = np.linalg.solve(self.affine, nudged)
        return ndimage.affine_transform(
            volume, step, output_shape=onto.shape, order=0, mode="grid-constant"
        )


@dataclass(frozen=True, eq=False)
class Image:
    """A map or a run, of which only the headers have been read.

    Attributes
    ----------
    parts
        The files with headers, in order of time.
    files
        Every file that holds some of it.
    header_tr_s
        The header's repetition time, where it is more than a placeholder.
    space
        What the header claims: "template", "scanner", "aligned" to something, "analyze" for
        SPM's convention in a format that stores no orientation, or "none".
    """

    path: Path
    parts: tuple[Path, ...]
    files: tuple[Path, ...]
    grid: Grid
    n_scans: int
    header_tr_s: float | None
    space: str

    def volumes(self, grid: Grid | None = None) -> Iterator[np.ndarray]:
        """Yield each scan as scaled float32, with its axes ordered as in ``grid``."""
        turn = self.turn_to(grid or self.grid, "the study")
        shape = self.grid.shape
        for part in self.parts:
            with reading(part, _KIND):
                proxy = nibabel.load(part).dataobj
                size = math.prod(shape) * proxy.dtype.itemsize
                with ImageOpener(proxy.file_like) as file:
                    for scan in range(self.n_scans // len(self.parts)):
                        offset = proxy.offset + scan * size
                        raw = array_from_file(shape, proxy.dtype, file, offset, mmap=False)
                        with np.errstate(all="ignore"):
                            volume = raw.astype(np.float32) * np.float32(proxy.slope)
                            volume += np.float32(proxy.inter)
                        yield apply_orientation(volume, turn)
                    file.read(1)  # gzip verifies its checksum only on reaching the end.

    def turn_to(self, grid: Grid, whose: str) -> np.ndarray:
        """Like `Grid.turn_to`, but raises where the grids differ. ``whose`` names ``grid``."""
        turn = self.grid.turn_to(grid)
        if turn is None:
            raise PlanumError(
                f"{self.path} has {self.grid}, but {whose} has {grid}. Normalise or reslice all "
                "images to one grid, for instance with nilearn.image.resample_to_img."
            )
        return turn


def open_image(path: str | Path) -> Image:
    """Read and check the headers of a file, or of a folder that holds one run's scans."""
    path = Path(path)
    if not path.is_dir():
        return _open_file(path)
    parts = _scans_in(path)
    scans = [_open_file(part) for part in parts]
    first = scans[0]
    for scan in scans[1:]:
        if scan.n_scans > 1 or first.n_scans > 1:
            raise PlanumError(f"{path} holds several runs. Give each its own row in the manifest.")
        if (scan.turn_to(first.grid, first.path.name) != _UNTURNED).any():
            raise PlanumError(f"{scan.path} orders its axes unlike {first.path.name}. Reslice it.")
    files = tuple(file for scan in scans for file in scan.files)
    n_scans = sum(scan.n_scans for scan in scans)
    return replace(first, path=path, parts=tuple(parts), files=files, n_scans=n_scans)


def read_volume(path: str | Path) -> tuple[np.ndarray, Grid]:
    """A 3-D image, such as a mask or an atlas, with zero in place of NaN."""
    image = open_image(path)
    if image.n_scans > 1:
        raise PlanumError(f"{path} holds {image.n_scans} volumes. Expected one 3-D image.")
    (volume,) = image.volumes()
    return np.nan_to_num(volume, posinf=0, neginf=0), image.grid


def stem(path: Path) -> str:
    """A name without its image suffixes."""
    return re.sub(r"\.(nii|hdr|img)(\.gz)?$", "", path.name, flags=re.IGNORECASE)


def _open_file(path: Path) -> Image:
    with reading(path, _KIND):
        image = nibabel.load(path)
        if not isinstance(image, nibabel.AnalyzeImage):
            raise PlanumError(f"{path} is not NIfTI or Analyze. Convert it, as with nib-convert.")
        shape = (*map(int, image.shape), 1, 1)
        n_scans = math.prod(shape[3:])
        _check_size(path, image, shape[:3], n_scans)
        if n_scans != max(shape[3:], default=1) or image.get_data_dtype().kind not in "iuf":
            raise PlanumError(
                f"{path} holds {image.get_data_dtype()} values in shape {image.shape}. "
                "Expected real numbers in three or four dimensions."
            )
        files = (Path(holder.filename) for holder in image.file_map.values())
        return Image(
            path,
            parts=(path,),
            files=tuple(file for file in files if file.exists()),
            space=_space(path, image),
            grid=Grid(shape[:3], image.affine),
            n_scans=n_scans,
            header_tr_s=_header_tr_s(image) if n_scans > 1 else None,
        )


def _check_size(path: Path, image: Any, shape: tuple[int, ...], n_scans: int) -> None:
    if min(image.shape) < 1:
        raise PlanumError(f"The header of {path} is damaged: it claims a shape of {image.shape}.")
    limits.VOXELS.check(math.prod(shape), f"A volume of {path}")
    limits.SCANS.check(n_scans, path)
    values = Path(image.dataobj.file_like)
    claimed = image.dataobj.offset + math.prod(shape) * n_scans * image.get_data_dtype().itemsize
    found = values.stat().st_size
    if claimed > found * (_BEST_COMPRESSION if values.suffix.lower() == ".gz" else 1):
        raise PlanumError(
            f"The header of {path} claims {claimed:,} bytes, but {values.name} has {found:,}. "
            "It is cut short or damaged: copy it again."
        )


def _space(path: Path, image: Any) -> str:
    sizes = np.linalg.svd(image.affine[:3, :3], compute_uv=False)
    if not (np.isfinite(image.affine).all() and 1e-3 < sizes.min() <= sizes.max() < 1e3):
        raise PlanumError(f"The affine of {path} is damaged: {image.affine[:3].tolist()}.")
    if not isinstance(image, nibabel.Nifti1Pair):
        return "aligned" if Path(image.file_map["mat"].filename).exists() else "analyze"
    (qform, qcode), (sform, scode) = image.get_qform(coded=True), image.get_sform(coded=True)
    if qcode and scode and np.linalg.det(qform) * np.linalg.det(sform) < 0:
        raise PlanumError(
            f"The qform and the sform of {path} disagree on which side is left. Find out which "
            "is right, and copy it over the other, as with fslorient -copysform2qform."
        )
    code = scode or qcode
    return "template" if code in _TEMPLATE_CODES else ("none", "scanner", "aligned")[code]


def _header_tr_s(image: Any) -> float | None:
    step = float(image.header["pixdim"][4])
    unit = image.header.get_xyzt_units()[1] if isinstance(image, nibabel.Nifti1Pair) else "unknown"
    if not step > 0 or (step == 1 and unit not in _SECONDS):
        return None
    return round(step * _SECONDS.get(unit, 1.0), 6)


def _scans_in(folder: Path) -> list[Path]:
    """The folder's images in the order of their numbers, if they make one unbroken series."""
    paths = [p for p in folder.iterdir() if p.name.lower().endswith(SUFFIXES) and p.name[0] != "."]
    series = sorted({re.sub(r"\d+", "#", path.name) for path in paths})
    if len(series) != 1:
        raise PlanumError(
            f"The folder {folder} holds {', '.join(series) or 'no NIfTI or Analyze image'}. "
            "Expected one series of numbered scans: keep only the last preprocessing step there."
        )
    numbers = {path: [int(n) for n in re.findall(r"\d+", path.name)] for path in paths}
    paths.sort(key=lambda path: numbers[path])
    steps = np.diff([numbers[path] for path in paths], axis=0)
    # A name may also hold a time stamp, so one number that counts evenly is enough.
    if len(steps) and not ((steps == steps[0]) & (steps > 0)).all(axis=0).any():
        after = paths[int(np.abs(steps).sum(axis=1).argmax())].name
        raise PlanumError(
            f"The scans in {folder} are not numbered evenly after {after}. One is missing, or "
            "the folder holds several runs."
        )
    return paths
