"""Numbers and names as a reader sees them."""

import math
import re
from collections.abc import Iterable, Sequence

METRICS = {
    "uar": "UAR",
    "accuracy": "Accuracy",
    "r": "r",
    "ccc": "CCC",
    "mae": "MAE",
    "rmse": "RMSE",
}

#: What a check is given, where the recording conditions hint at a room that no column names.
UNNAMED_ROOM = "unnamed_room"
#: Before a confound's name, this names the confound that is whether its value is missing.
MISSING = "missing:"

_CHANNELS = {
    "LA": "lip aperture",
    "LP": "lip protrusion",
    "TTCD": "tongue tip degree",
    "TTCL": "tongue tip location",
    "TBCD": "tongue body degree",
    "TBCL": "tongue body location",
    "TRCD": "tongue root degree",
    "TRCL": "tongue root location",
    "VEL": "velum",
    "GLO": "glottis",
    "JA": "jaw angle",
    "AU01": "inner brow raiser",
    "AU02": "outer brow raiser",
    "AU04": "brow lowerer",
    "AU05": "upper lid raiser",
    "AU06": "cheek raiser",
    "AU07": "lid tightener",
    "AU09": "nose wrinkler",
    "AU10": "upper lip raiser",
    "AU12": "lip corner puller",
    "AU14": "dimpler",
    "AU15": "lip corner depressor",
    "AU17": "chin raiser",
    "AU20": "lip stretcher",
    "AU23": "lip tightener",
    "AU25": "lips part",
    "AU26": "jaw drop",
    "AU28": "lip suck",
    "AU45": "blink",
}
_CONFOUNDS = {
    "label": "diagnosis",
    "measures": "the clinical measures",
    "speech_s": "amount of speech",
    "turn_s": "length of turns",
    "duration_s": "duration",
    "level_db": "recording level",
    "noise_db": "background noise",
    "bandwidth_hz": "bandwidth",
    "reverberation_s": "reverberation",
    UNNAMED_ROOM: "a difference in room or microphone",
    "audio_rate_hz": "sampling rate",
    "face_tracked": "share of video tracked",
    "face_rate_hz": "frame rate",
    "face_picture_px": "resolution of the video",
    "face_size_px": "size of the face in pixels",
}
_FAMILIES = {
    "measures": "timing, voice quality and the speed of movement",
    "columns": "columns of the manifest",
    "tv": "how the lips and tongue move together",
    "fau": "how the parts of the face move together",
    "joint": "the voice and the face together",
    "mfcc": "the voice's spectrum over time",
    "formants": "the voice's resonances",
    "fisher": "the voice's pitch, loudness and spectrum",
    "opensmile": "a standard set of voice measures",
    "speech_encoder": "the voice through a pretrained network",
    "cnn": "a brain region with a neural network",
    "ridge": "a brain region's voxels with ridge regression",
    "parcels": "the mean of each part of a brain region",
    "pca": "a brain region's main components",
    "linear": "a brain region's voxels with a linear model",
}
_CONTROLS = re.compile(
    r"(hcs?|ctr?l|con|cn|nc|td|0|no|false|rest|none)$|.*(control|healthy|neutral|baseline|placebo)",
    re.IGNORECASE,
)


def anatomical(channel: str) -> str:
    """Such as "lip aperture" for ``LA``, and "cheek raiser" for ``AU06_r``. Others are kept."""
    return _CHANNELS.get(channel.upper().removesuffix("_R"), channel)


def confound(system: str) -> str:
    """Such as "amount of speech" for ``confound/speech_s``."""
    column = system.removeprefix("confound/")
    if column.startswith(MISSING):
        return f"the lack of a value for {confound(column.removeprefix(MISSING))}"
    return _CONFOUNDS.get(column, column.replace("_", " "))


def glossary(systems: Iterable[str]) -> list[str]:
    """What the shipped views among ``systems`` read, in a lay reader's words."""
    families = dict.fromkeys(name.partition("/")[0] for name in systems)
    return [f"{name} reads {_FAMILIES[name]}" for name in families if name in _FAMILIES]


def control_first(classes: Sequence[str]) -> list[str]:
    """The classes, led by the one that is named like a control group, if any is."""
    return sorted(classes, key=lambda name: not _CONTROLS.match(name))


def number(value: float | None, *, signed: bool = False) -> str:
    """Two decimals, or a dash where there is no value."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    return f"{value:{'+' if signed else ''}z.2f}".replace("-", "\N{MINUS SIGN}")


def interval(ends: Sequence[float] | None) -> str:
    if ends is None or not all(end is not None and math.isfinite(end) for end in ends):
        return number(None)
    return f"{number(ends[0])} to {number(ends[1])}"


def p_value(value: float | None) -> str:
    if value is None:
        return number(None)
    return "< 0.001" if value < 0.0005 else f"{value:.3f}"


def band(ends: Sequence[float]) -> str:
    return f"{ends[0]:g}\N{EN DASH}{ends[1]:g}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def uncited(text: str) -> str:
    """Without its ``[@name]`` citations."""
    return re.sub(r" \[@\w+]", "", text)


def joined(items: Sequence[str], word: str = "and") -> str:
    """Such as "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
