"""Speech-like sound from a source and a filter. It says no words."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import fftconvolve
from scipy.special import expit

from planum.core.rates import RATE_HZ

FRAME_RATE_HZ = 100
#: What `speak` is driven by. Each is about standard normal.
GESTURES = ("jaw", "tongue_front", "tongue_tip", "lips", "frication", "intonation")

_NEUTRAL_HZ = np.array([500.0, 1500, 2500, 3500, 4500])
_BANDWIDTHS_HZ = np.array([80.0, 110, 160, 250, 300])
# The log-frequency shift of each formant (rows) per unit of the first four gestures.
_SHIFTS = np.array(
    [
        [0.26, -0.06, 0.0, -0.05],
        [0.0, 0.20, 0.05, -0.08],
        [0.0, 0.03, 0.08, -0.04],
        [0.0, 0.0, 0.02, -0.02],
        [0.0, 0.0, 0.0, 0.0],
    ]
)


def wander(
    rng: np.random.Generator, n_channels: int, n_frames: int, scale_frames: float
) -> np.ndarray:
    """Independent standard normal tracks, ``(channel, frame)``, smoothed by a Gaussian."""
    reach = int(5 * scale_frames) + 1
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / scale_frames) ** 2)
    noise = rng.standard_normal((n_channels, n_frames + 2 * reach))
    return fftconvolve(noise, kernel[None] / np.linalg.norm(kernel), "valid", axes=1)


def speak(
    gestures: np.ndarray,
    rng: np.random.Generator,
    *,
    rate_hz: int = RATE_HZ,
    pitch_hz: float = 120.0,
    tract_length: float = 1.0,
) -> np.ndarray:
    """Turn ``(gesture, frame)`` at 100 Hz into a float32 waveform with an RMS of 0.05.

    Parameters
    ----------
    gestures
        One row for each of `GESTURES`.
    rate_hz
        A multiple of 100.
    pitch_hz
        The speaker's median pitch.
    tract_length
        Relative to an average man's. Formants fall in proportion.
    """
    jaw, _, tip, _, frication, intonation = gestures
    hop, n_frames = rate_hz // FRAME_RATE_HZ, gestures.shape[1]
    frequency_hz = np.fft.rfftfreq(4 * hop, 1 / rate_hz).astype(np.float32)

    pitch = pitch_hz * np.exp(0.12 * gaussian_filter1d(intonation, 5))
    cycles = np.cumsum(np.repeat(pitch, hop)) / rate_hz
    pulses = np.diff(np.floor(cycles), prepend=0) * np.sqrt(rate_hz / pitch_hz)
    noise = rng.standard_normal(len(pulses), dtype=np.float32)

    formants_hz = _NEUTRAL_HZ[:, None] * np.exp(_SHIFTS @ gestures[:4]) / tract_length
    vowel = np.ones((n_frames, 1), np.complex64) / (1 + 1j * frequency_hz / 300)
    for centre_hz, bandwidth_hz in zip(formants_hz, _BANDWIDTHS_HZ.tolist(), strict=True):
        square = np.square(centre_hz, dtype=np.float32)[:, None]
        vowel *= square / (square - frequency_hz**2 + 1j * frequency_hz * bandwidth_hz)
    hiss = 0.3 * expit((frequency_hz - 2800 - 400 * tip[:, None].astype(np.float32)) / 400)

    # A closing jaw fades the voice, which gives syllables.
    voiceless = expit(4 * (frication - 1))[:, None].astype(np.float32)
    opening = expit(3 * (jaw + 0.7))[:, None].astype(np.float32)
    spectra = _analyse(pulses + 0.1 * noise, hop) * vowel * opening * (1 - voiceless)
    spectra += _analyse(noise, hop) * hiss * voiceless
    waveform = _overlap_add(np.fft.irfft(spectra), hop)
    return (waveform * (0.05 / waveform.std())).clip(-0.99, 0.99).astype(np.float32)


def _analyse(source: np.ndarray, hop: int) -> np.ndarray:
    """Spectra of half-overlapping frames, padded to leave room for the filter's ringing."""
    padded = np.pad(source.astype(np.float32), (0, hop))
    frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop)[::hop]
    return np.fft.rfft(frames * np.hanning(2 * hop + 1)[:-1].astype(np.float32), 4 * hop)


def _overlap_add(frames: np.ndarray, hop: int) -> np.ndarray:
    total = np.zeros((len(frames) + 4, hop), np.float32)
    for index, part in enumerate(np.split(frames, 4, axis=1)):
        total[index : index + len(frames)] += part
    return total.ravel()[hop // 2 : hop // 2 + len(frames) * hop]
