"""What rooms, noise, microphones and telephones do to speech at 16 kHz."""

import numpy as np
from scipy import fft, signal

from planum.core.rates import RATE_HZ


def reverberate(
    speech: np.ndarray,
    rng: np.random.Generator,
    decay_s: float,
    direct_db: float,
    treble_decay_s: float | None = None,
    mixing_s: float = 0.0,
) -> np.ndarray:
    """Add a tail that falls 60 dB in ``decay_s``, under a direct sound ``direct_db`` stronger.

    Above about 2 kHz it takes ``treble_decay_s``, if given, as in a furnished room. Until
    ``mixing_s`` its echoes are distinct, and grow denser.
    """
    times_s = np.arange(round(decay_s * RATE_HZ)) / RATE_HZ
    response = rng.standard_normal(len(times_s)) * 10 ** (-3 * times_s / decay_s)
    if mixing_s:
        density = np.clip((times_s / mixing_s) ** 2, 0.005, 1)
        response *= (rng.random(len(times_s)) < density) / np.sqrt(density)
    if treble_decay_s is not None:
        bass = signal.lfilter(*signal.butter(1, 2000, fs=RATE_HZ), response)
        faster = 10 ** (-3 * times_s * (1 / treble_decay_s - 1 / decay_s))
        response = bass + (response - bass) * faster
    response[0] = np.linalg.norm(response) * 10 ** (direct_db / 20)
    response /= np.linalg.norm(response)
    return signal.oaconvolve(speech, response.astype(np.float32))[: len(speech)]


def coloured_noise(n_samples: int, rng: np.random.Generator, slope: float) -> np.ndarray:
    """Noise whose power falls as frequency to the power of ``slope``: 0 is white, and 1 pink."""
    size = min(2**16, 2 ** n_samples.bit_length())  # Longer noise repeats.
    gains = np.maximum(fft.rfftfreq(size, 1 / RATE_HZ), 80) ** (-slope / 2)
    spectrum = rng.standard_normal(2 * len(gains)).view(complex) * gains
    return np.resize(fft.irfft(spectrum).astype(np.float32), n_samples)


def murmur(speech: np.ndarray, rng: np.random.Generator, n_voices: int) -> np.ndarray:
    """Noise like distant talk: the speech itself, backwards, from several starting points."""
    starts = rng.integers(len(speech), size=n_voices)
    return np.sum([np.roll(speech[::-1], start) for start in starts], axis=0)


def mix(speech: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """Add ``noise`` at ``snr_db`` under the speech's mean power."""
    gain = np.linalg.norm(speech) / (np.linalg.norm(noise) + 1e-12) * 10 ** (-snr_db / 20)
    return speech + np.float32(gain) * noise


def band_limit(speech: np.ndarray, low_hz: float, high_hz: float) -> np.ndarray:
    """Keep one band. A telephone's is 300 to 3,400 Hz."""
    taps = signal.firwin(255, [low_hz, high_hz], pass_zero=False, window=("kaiser", 8), fs=RATE_HZ)
    return signal.oaconvolve(speech, taps.astype(np.float32), "same")


def microphone(speech: np.ndarray, gains_db: np.ndarray, drive: float) -> np.ndarray:
    """Filter by gains at 0 Hz and at even steps in octaves up to 8 kHz, then saturate.

    ``drive`` is the argument of ``tanh`` at the peak: 0.1 is clean, and 3 is overloaded.
    """
    points_hz = [0, *np.geomspace(125, RATE_HZ / 2, len(gains_db) - 1)]
    taps = signal.firwin2(129, points_hz, 10 ** (gains_db / 20), fs=RATE_HZ)
    heard = signal.oaconvolve(speech, taps.astype(np.float32), "same")
    return np.tanh(heard * np.float32(drive / (np.abs(heard).max() + 1e-12)))
