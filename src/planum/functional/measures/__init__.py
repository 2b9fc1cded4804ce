"""The acoustic measures that clinicians know, pooled over one sample's stretches of speech.

docs/reference/measures.md defines each. `stretch` analyses one stretch, with `timing` and `voice`.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from planum.functional.measures.stretch import Stretch, analyse
from planum.functional.measures.timing import SILENCE_DB
from planum.functional.measures.voice import Mean, pooled

MEASURES: Mapping[str, tuple[str, str]] = {
    "speech_rate_per_s": ("Speech rate", "syllables/s"),
    "articulation_rate_per_s": ("Articulation rate", "syllables/s"),
    "pause_share_pct": ("Time in pauses", "%"),
    "pause_rate_per_min": ("Pause rate", "pauses/min"),
    "pause_length_s": ("Mean pause length", "s"),
    "repetition_rate_per_s": ("Syllable repetition rate", "syllables/s"),
    "repetition_irregularity_pct": ("Syllable irregularity", "%"),
    "pitch_level_st": ("Pitch level", "semitones above 100 Hz"),
    "pitch_range_st": ("Pitch range", "semitones"),
    "loudness_variation_db": ("Loudness variation", "dB"),
    "voiced_share_pct": ("Voiced share", "%"),
    "jitter_pct": ("Jitter", "%"),
    "shimmer_pct": ("Shimmer", "%"),
    "hnr_db": ("Harmonics-to-noise ratio", "dB"),
    "cpps_db": ("Cepstral prominence (CPPS)", "dB"),
    "spectral_tilt_db": ("Spectral tilt", "dB"),
    "vowel_space_st2": ("Vowel space", "semitones²"),
}


def speech_measures(spans: Sequence[np.ndarray]) -> np.ndarray:
    """One value per name in `MEASURES`, in order, with NaN where a measure is undefined.

    Parameters
    ----------
    spans
        Stretches of one person's speech, mono at 16 kHz. Each is analysed alone, so that no
        pause, syllable or period crosses from one to the next.
    """
    stretches = _without_background([stretch for span in spans for stretch in analyse(span)])
    voiced = [stretch for stretch in stretches if len(stretch.pitch_hz)]
    spoken = [stretch for stretch in voiced if not stretch.sustained]
    values = _voice_quality(stretches)
    if voiced:
        values |= _prosody(voiced)
    if spoken:
        values |= _rates_and_pauses(spoken) | _repetition(spoken) | _vowel_space(spoken)
    return np.array([values.get(name, np.nan) for name in MEASURES])


def _without_background(stretches: list[Stretch]) -> list[Stretch]:
    """Leaves out the stretches that are silence beside the voice in the others."""
    voice_db = pooled([Mean(each.loud_db, len(each.pitch_hz)) for each in stretches]).value
    if np.isnan(voice_db):
        return stretches
    return [stretch for stretch in stretches if stretch.loud_db > voice_db - SILENCE_DB]


def _rates_and_pauses(stretches: list[Stretch]) -> dict[str, float]:
    syllables = sum(len(stretch.nuclei_s) for stretch in stretches)
    speaking_s = sum(np.diff(stretch.phrases_s).sum() for stretch in stretches)
    pauses_s = np.concatenate([s.phrases_s[1:, 0] - s.phrases_s[:-1, 1] for s in stretches])
    total_s = speaking_s + pauses_s.sum()
    return {
        "speech_rate_per_s": syllables / total_s,
        "articulation_rate_per_s": syllables / speaking_s,
        "pause_share_pct": 100 * pauses_s.sum() / total_s,
        "pause_rate_per_min": 60 * len(pauses_s) / total_s,
        "pause_length_s": pauses_s.mean() if len(pauses_s) else np.nan,
    }


def _repetition(stretches: list[Stretch]) -> dict[str, float]:
    intervals_s = np.concatenate([np.diff(stretch.nuclei_s) for stretch in stretches])
    intervals_s = intervals_s[intervals_s < 1]  # A longer one is a break for breath.
    if len(intervals_s) < 4:
        return {}
    return {
        "repetition_rate_per_s": 1 / intervals_s.mean(),
        "repetition_irregularity_pct": 100 * intervals_s.std(ddof=1) / intervals_s.mean(),
    }


def _prosody(stretches: list[Stretch]) -> dict[str, float]:
    pitch_hz = np.concatenate([stretch.pitch_hz for stretch in stretches])
    # Far outside the quartiles lie creak and octave errors.
    lower_hz, upper_hz = np.quantile(pitch_hz, [0.25, 0.75], method="nearest")
    usual = (pitch_hz >= 0.75 * lower_hz) & (pitch_hz <= 1.5 * upper_hz)
    pitch_st = 12 * np.log2(pitch_hz[usual] / 100)
    # About each stretch's own mean, because clips may have been recorded at different gains.
    variance = pooled([Mean(each.level_db.var(), len(each.level_db)) for each in stretches])
    return {
        "pitch_level_st": float(np.median(pitch_st)),
        "pitch_range_st": _spread(pitch_st),
        "loudness_variation_db": np.sqrt(variance.value),
    }


def _voice_quality(stretches: list[Stretch]) -> dict[str, float]:
    high = pooled([stretch.high_band_share for stretch in stretches]).value
    return {
        "voiced_share_pct": 100 * pooled([stretch.voiced_share for stretch in stretches]).value,
        "jitter_pct": 100 * pooled([stretch.jitter for stretch in stretches]).value,
        "shimmer_pct": 100 * pooled([stretch.shimmer for stretch in stretches]).value,
        "hnr_db": pooled([stretch.hnr_db for stretch in stretches]).value,
        "cpps_db": pooled([stretch.cpps_db for stretch in stretches]).value,
        "spectral_tilt_db": 10 * np.log10(high / (1 - high)),
    }


def _vowel_space(stretches: list[Stretch]) -> dict[str, float]:
    """The area of an ellipse about the vowels, which unlike a hull does not grow with them."""
    first, second = 12 * np.log2(np.concatenate([each.formants_hz for each in stretches]).T)
    if len(first) < 20 or sum(len(stretch.nuclei_s) for stretch in stretches) < 4:
        return {}
    scale = _spread(first) * _spread(second)
    if scale == 0:
        return {"vowel_space_st2": 0.0}
    # Scaled to equal spreads, the cloud has its axes along the diagonals.
    first, second = first / _spread(first), second / _spread(second)
    diameters = _spread(first + second) * _spread(first - second) / 2
    return {"vowel_space_st2": np.pi / 4 * diameters * scale}


def _spread(values: np.ndarray) -> float:
    """From the 10th to the 90th percentile, by the rule that is unbiased in small samples."""
    return float(np.ptp(np.quantile(values, [0.1, 0.9], method="median_unbiased")))
