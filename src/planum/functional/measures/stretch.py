"""One stretch of speech, reduced to what can be pooled with other stretches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import parselmouth

from planum.core.rates import RATE_HZ
from planum.functional.measures import timing, voice
from planum.functional.measures.timing import STEP_S
from planum.functional.measures.voice import UNDEFINED, Mean

_SHORTEST_S = 0.1
_LONGEST_S = 30


@dataclass(frozen=True)
class Stretch:
    """What was found in one stretch. Times count from its start."""

    loud_db: float
    sustained: bool
    phrases_s: np.ndarray  # (phrase, 2): start and stop.
    nuclei_s: np.ndarray
    pitch_hz: np.ndarray  # Of the voiced frames.
    level_db: np.ndarray  # Of the voiced frames.
    formants_hz: np.ndarray  # (frame, 2), of the vowels.
    voiced_share: Mean
    jitter: Mean
    shimmer: Mean
    hnr_db: Mean
    cpps_db: Mean
    high_band_share: Mean


def analyse(span: np.ndarray) -> Iterator[Stretch]:
    """The span as one stretch or, to bound Praat's memory, as several of at most 30 s."""
    earliest, longest = _LONGEST_S * RATE_HZ // 3, _LONGEST_S * RATE_HZ
    while len(span) >= _SHORTEST_S * RATE_HZ:
        cut = len(span)
        if cut > longest:
            # A cut at the loudest moment leaves every pause whole.
            cut = earliest + int(np.abs(span[earliest:longest]).argmax())
        if np.ptp(span[:cut]) > 0:
            yield _stretch(span[:cut].astype(float))
        span = span[cut:]


def _stretch(samples: np.ndarray) -> Stretch:
    samples = samples - samples.mean()
    peak = np.abs(samples).max()
    sound = parselmouth.Sound(samples / peak, RATE_HZ)
    times_s = (np.arange(len(samples) // round(STEP_S * RATE_HZ)) + 0.5) * STEP_S

    pitch = sound.to_pitch_ac(STEP_S, voice.PITCH_FLOOR_HZ, pitch_ceiling=voice.PITCH_CEILING_HZ)
    nearest = np.floor((times_s - pitch.x1) / STEP_S + 0.5 + 1e-6).astype(int)
    pitch_hz = pitch.selected_array["frequency"].take(nearest, mode="clip")

    # A short window finds the edges of pauses. A long one smooths over ripples within a syllable.
    sharp_db, smooth_db = voice.level_db(sound, times_s, 100), voice.level_db(sound, times_s, 50)
    loud_db = timing.loud_level_db(sharp_db, pitch_hz > 0)
    sounding = timing.sounding_frames(sharp_db, pitch_hz > 0)
    phrases = timing.find_phrases(sounding, pitch_hz > 0)
    speaking = np.zeros(len(times_s), dtype=bool)
    for start, stop in phrases:
        speaking[start:stop] = True
    voiced = (pitch_hz > 0) & sounding & speaking
    sustained = timing.is_sustained(smooth_db, voiced, speaking)

    median_hz = np.nan
    jitter = shimmer = hnr_db = high_band_share = UNDEFINED
    formants_hz = np.empty((0, 2))
    if voiced.any():
        median_hz = float(np.median(pitch_hz[voiced]))
        jitter, shimmer = voice.jitter_and_shimmer(sound, pitch)
        hnr_db = voice.hnr_db(sound, median_hz)
        high_band_share = voice.high_band_share(sound, times_s, voiced)
        if not sustained:
            # Nasals and voiced stops are weaker than vowels.
            vowels = voiced & (sharp_db > loud_db - 10)
            formants_hz = voice.formants_hz(sound, times_s[vowels], median_hz)
    return Stretch(
        loud_db=loud_db + 20 * np.log10(peak),
        sustained=sustained,
        phrases_s=phrases * STEP_S,
        nuclei_s=timing.find_nuclei(smooth_db, voiced),
        pitch_hz=pitch_hz[voiced],
        level_db=sharp_db[voiced],
        formants_hz=formants_hz,
        voiced_share=Mean(voiced[speaking].mean(), speaking.sum()),
        jitter=jitter,
        shimmer=shimmer,
        hnr_db=hnr_db,
        cpps_db=voice.cpps_db(sound, phrases * STEP_S, median_hz),
        high_band_share=high_band_share,
    )
