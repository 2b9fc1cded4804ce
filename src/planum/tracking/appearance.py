"""The colours of a face, its hair and its clothes. They tell people apart within one video."""

import numpy as np
from scipy.ndimage import gaussian_filter

from planum.tracking.pictures import Picture, Square

#: The `unlikeness` under which two sightings are of one person: anywhere, and in the same place.
ALIKE, ALIKE_IN_PLACE = 0.13, 0.17
_SIZE = 64
_FACE, _HEAD, _CLOTHES = np.s_[11:33, 22:42], np.s_[2:36, 16:48], np.s_[44:, 10:54]
_BINS = (6, 12, 12)


def appearance(picture: Picture, face: Square) -> np.ndarray:
    """The roots of three histograms of brightness, redness and yellowness, as a unit vector."""
    pixels = picture.crop(Square(face.x, face.y + face.side / 4, 1.6 * face.side), _SIZE)
    brightness = pixels.mean(2, keepdims=True)
    tints = -np.diff(pixels) / (1.2 * (brightness + 0.1)) + [0.25, 0.35]
    colours = np.concatenate([brightness, tints], 2).clip(0, 0.999)
    cells = np.ravel_multi_index(tuple((colours * _BINS).astype(int).transpose(2, 0, 1)), _BINS)
    shares = [
        np.bincount(cells[region].ravel(), minlength=np.prod(_BINS)) / cells[region].size
        for region in (_FACE, _HEAD, _CLOTHES)
    ]
    blurred = gaussian_filter(np.reshape(shares, (3, *_BINS)), (0, 0.5, 0.5, 0.5))
    return np.sqrt(blurred.ravel() / 3, dtype=np.float32)


def unlikeness(appearances: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The squared Hellinger distance: 0 for the same colours, and 1 for none in common."""
    return ((appearances - other) ** 2).sum(-1) / 2
