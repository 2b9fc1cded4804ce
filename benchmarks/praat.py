"""The descriptors from Praat itself: the reference for tests and for the timing."""

import numpy as np
import parselmouth

RATE_HZ, STEP_S = 16_000, 1 / 60


def praat_descriptors(waveform: np.ndarray) -> np.ndarray:
    # Praat centres as many windows as fit. Trimming for the MFCCs' 30 ms window, and padding for
    # the intensity's 64 ms, puts both on the frames of the pitch's 40 ms. A hair's breadth more
    # keeps rounding from dropping a frame.
    def sound(samples: np.ndarray) -> parselmouth.Sound:
        return parselmouth.Sound(samples, RATE_HZ)

    step_s = STEP_S * (1 - 1e-12)
    mfccs = sound(waveform[80:-80]).to_mfcc(13, time_step=step_s).to_array()[1:]
    pitch = sound(waveform).to_pitch(step_s).selected_array["frequency"]
    intensity = sound(np.pad(waveform, 192)).to_intensity(time_step=step_s).values
    static = np.vstack([mfccs, pitch, intensity.clip(min=0)]).T
    delta = np.gradient(static, axis=0)
    return np.hstack([static, delta, np.gradient(delta, axis=0)])
