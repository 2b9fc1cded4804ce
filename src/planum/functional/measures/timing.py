"""Where one stretch has speech, pauses and syllables, from its level and voicing at 100 Hz."""

import numpy as np
from scipy.signal import find_peaks, peak_widths

STEP_S = 0.01
SILENCE_DB = 25  # Below the loud level. This and the dip are de Jong and Wempe's (2009).
_DIP_DB = 2
_SHORTEST_PAUSE_S = 0.25


def loud_level_db(level_db: np.ndarray, voiced: np.ndarray) -> float:
    """The level of the louder vowels, which neither a click nor the amount of silence moves."""
    return float(np.quantile(level_db[voiced] if voiced.any() else level_db, 0.95))


def sounding_frames(level_db: np.ndarray, voiced: np.ndarray) -> np.ndarray:
    """Which frames are not silence."""
    loud_db = loud_level_db(level_db, voiced)
    sounding = level_db > loud_db - SILENCE_DB
    if voiced.any() and not voiced.all():
        # Without this, background noise within 25 dB of the voice would fill every pause.
        background_db = min(np.quantile(level_db[~voiced], 0.1) + 4, loud_db - 10)
        sounding &= voiced | (level_db > background_db)
    return sounding


def find_phrases(sounding: np.ndarray, voiced: np.ndarray) -> np.ndarray:
    """(phrase, 2): the first frame of each run of speech between pauses, and the one after it.

    Where there is a voice, a run without it is a breath or a click, and belongs to the pause.
    """
    frames = np.flatnonzero(sounding)
    gaps = np.diff(frames) > round(_SHORTEST_PAUSE_S / STEP_S)
    runs = np.split(frames, np.flatnonzero(gaps) + 1)
    spoken = [run for run in runs if voiced[run].sum() >= 3]
    return np.array([(run[0], run[-1] + 1) for run in spoken or runs])


def find_nuclei(level_db: np.ndarray, voiced: np.ndarray, dip_db: float = _DIP_DB) -> np.ndarray:
    """The times of the voiced peaks of level that a dip parts from any higher peak, in seconds."""
    # An end of the stretch serves as a dip, but a level that is still rising there is no peak.
    bottom_db = level_db.min() - 2 * dip_db
    padded_db = np.pad(level_db, 1, constant_values=bottom_db)
    peaks, found = find_peaks(padded_db, prominence=dip_db)
    kept = voiced[peaks - 1] & (peaks > 1) & (peaks < len(level_db))
    # The middle of a peak is steadier than its highest frame, which wanders along a flat vowel.
    depths = (np.full(len(peaks), float(dip_db)), found["left_bases"], found["right_bases"])
    _, _, rises, falls = peak_widths(padded_db, peaks, rel_height=1, prominence_data=depths)
    return ((rises + falls)[kept] / 2 - 0.5) * STEP_S


def is_sustained(level_db: np.ndarray, voiced: np.ndarray, speaking: np.ndarray) -> bool:
    """Whether this is a held vowel: a second or more of voice, with few deep peaks."""
    voiced_s, share = voiced.sum() * STEP_S, voiced[speaking].mean()
    if voiced_s < 1 or share < 0.8:
        return False
    peaks_per_s = len(find_nuclei(level_db, voiced, dip_db=6)) / voiced_s
    # A voice that never breaks has no consonants to speak of, so it may waver more.
    return bool(peaks_per_s <= (2 if share >= 0.98 else 1))
