"""Random syllables from VocalTractLab, with the positions of sensors glued to its model mouth."""

from functools import cache

import numpy as np
import soxr
import vocaltractlab_cython as vtl
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls

# VocalTractLab's shapes. A diphthong passes through several.
NUCLEI = ["a", "a", "a", "e", "i", "i", "u", "u", "y", "E", "I", "O", "U", "9", "@", "@ 6", "E: a"]
NUCLEI += ["a a I", "a a U", "e I", "O o U", "o", "i a a", "u a a", "i E E", "u O O"]
VOWELS = sorted({vowel for nucleus in NUCLEI for vowel in nucleus.split()})
STOP, HISS, BUZZ = "voiceless-plosive", "voiceless-fricative", "voiced-fricative"
# A place of constriction, and the states of the glottis that go with it.
MANNERS = {
    "ll-labial-closure": (STOP, "modal", "nasal"),
    "ll-dental-fricative": (HISS, BUZZ),
    "tt-alveolar-closure": (STOP, "modal", "nasal", "nasal"),
    "tt-alveolar-lateral": ("modal",),
    "tt-alveolar-fricative": (HISS, BUZZ),
    "tt-postalveolar-fricative": (HISS, BUZZ),
    "tb-palatal-fricative": (HISS,),
    "tb-velar-closure": (STOP, "modal"),
    "tb-uvular-fricative": (HISS,),
}
PLACES = list(MANNERS)
ONSETS = [(place, manner) for place in PLACES for manner in MANNERS[place]] + [("", "h")]
CODAS = [(place, "nasal") for place in PLACES if place.endswith("closure")]
# Along the tongue's outline, from its tip to its root.
TONGUE_SENSORS = {"TT": 0.06, "TB": 0.2, "TR": 0.45}
_VELUM, _PITCH, _PRESSURE = 7, 0, 1

Segment = tuple[str, str, int]  # Shapes or a place, the glottis, and frames of 10 ms.


def babble(seed: int) -> dict[str, np.ndarray]:
    """About 4 s of ``speech`` at 16 kHz, and each sensor's (frame, [x, z]) in mm at 100 Hz."""
    rng = np.random.default_rng(seed)
    segments = _syllables(rng)
    shapes, sensors = _targets()
    weights = _weights(segments)
    states = np.repeat([state for _, state, _ in segments], [n for _, _, n in segments])
    tract = weights @ shapes
    tract[:, _VELUM] = gaussian_filter1d(np.where(states == "nasal", 0.6, -0.1), 2)
    named = np.where(np.isin(states, ["nasal", "silent"]), "modal", states)
    glottis = np.array([vtl.get_shape(str(state), "glottis") for state in named])
    glottis[:, _PRESSURE] = 8000 * (states != "silent")
    glottis = gaussian_filter1d(glottis, 1.5, axis=0)
    # Speech made slowly and played fast comes from a tract that much shorter.
    shrink = rng.uniform(0.95, 1.2)
    melody = np.exp(gaussian_filter1d(rng.normal(size=len(states)), 10))
    glottis[:, _PITCH] = rng.uniform(90, 130) * shrink**3 * melody
    step = round(882 * shrink)
    speech = vtl.synth_block(tract[::2].copy(), glottis[::2].copy(), step)
    speech = soxr.resample(speech, 50 * step, 16_000)
    speech = 0.5 * speech / np.abs(speech).max() + rng.normal(0, 1e-3, len(speech))
    tracks = {name: weights @ positions for name, positions in sensors.items()}
    return {"speech": speech.astype(np.float32), **tracks}


def _syllables(rng: np.random.Generator) -> list[Segment]:
    pace = rng.uniform(0.8, 1.3)

    def some(options: list, least: int, most: int) -> Segment:
        return (*options[rng.integers(len(options))], round(pace * rng.uniform(least, most)))

    pause, segments = ("@", "silent", 15), []
    for _ in range(14):
        segments += [some(ONSETS, 7, 12)] * (rng.random() < 0.85)
        segments += [some([(nucleus, "modal") for nucleus in NUCLEI], 10, 20)]
        segments += [some(CODAS, 6, 9)] * (rng.random() < 0.3)
    return [pause, *segments, pause]


@cache
def _targets() -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The parameters and sensor positions of each vowel, then of each place before a, i and u."""
    names = VOWELS + [f"{place}({vowel})" for place in PLACES for vowel in "aiu"]
    shapes = np.array([vtl.get_shape(name, "tract") for name in names])
    glued = [_sensors(shape) for shape in shapes]
    return shapes, {name: np.array([each[name] for each in glued]) for name in glued[0]}


def _sensors(shape: np.ndarray) -> dict[str, np.ndarray]:
    outlines = {name: 10 * points for name, points in vtl.get_outlines(shape).items()}
    tongue = outlines["tongue"][31::-1]
    arc = np.cumsum([0, *np.linalg.norm(np.diff(tongue, axis=0), axis=1)])
    along = {
        name: np.array([np.interp(share * arc[-1], arc, axis) for axis in tongue.T])
        for name, share in TONGUE_SENSORS.items()
    }
    return {"UL": outlines["upper"][-2], "LL": outlines["lower"][-2], **along}


def _weights(segments: list[Segment]) -> np.ndarray:
    """(frame, target). Vowels glide into each other, and consonants are laid over them."""
    frames = [
        shapes.split()[frame * len(shapes.split()) // n] if shapes else ""
        for shapes, _, n in segments
        for frame in range(n)
    ]
    vowels, places = (np.equal.outer(frames, names) * 1.0 for names in (VOWELS, PLACES))
    known = np.flatnonzero(vowels.any(1))
    vowels = np.array([np.interp(range(len(frames)), known, each[known]) for each in vowels.T]).T
    vowels = gaussian_filter1d(vowels, 3, axis=0)
    places = 1.25 * gaussian_filter1d(places, 2.5, axis=0)  # The overshoot makes closures close.
    places /= np.maximum(places.sum(1, keepdims=True), 1)
    # Each vowel as a blend of a, i and u, which picks the variant of a consonant beside it.
    points = np.hstack([*_targets()[1].values()])[: len(VOWELS)]
    points = np.pad(points, ((0, 0), (0, 1)), constant_values=100)  # Blends then sum to one.
    corners = points[[VOWELS.index(vowel) for vowel in "aiu"]].T
    context = vowels @ np.array([nnls(corners, point)[0] for point in points])
    context /= context.sum(1, keepdims=True)
    consonants = (places[:, :, None] * context[:, None]).reshape(len(frames), -1)
    return np.hstack([vowels * (1 - places.sum(1, keepdims=True)), consonants])
