"""What an inverter hears: frames of features at 100 Hz."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from planum.core.errors import PlanumError
from planum.core.rates import RATE_HZ
from planum.core.spec import Storable
from planum.functional.affine import affine
from planum.inversion import compiled, compiled_mel

FRAME_RATE_HZ = 100
# Frames handled at once. Memory stays flat, and the work stays in the processor's cache.
BLOCK_FRAMES = 1024
_SPECTRUM_FRAMES = 320
#: A card is kept busy only by much larger work.
CARD_FRAMES = 2**16
_FLOOR, _LOG_GAIN = 1e-5, 0.4


class FrontEnd(nn.Module, Storable):
    """Turns a (time,) waveform into (frame, feature), one frame per whole 10 ms. Learns nothing."""

    sample_rate: int
    n_features: int
    #: Whatever shapes the features besides the settings, for cache keys.
    origin: Sequence[object] = ()
    #: Whether each feature is scaled on its own, rather than all by one factor.
    equalise = True

    def normalise(self, recordings: Sequence[Tensor]) -> None:
        """Standardise each feature in place, over all the frames of one speaker."""
        blocks = _blocks(recordings)
        _centre(blocks)
        variance = _mean([block.square().sum(0) for block in blocks], blocks)
        variance = variance if self.equalise else variance.mean()
        for block in blocks:
            block.mul_((variance + 1e-6).rsqrt())


class LogMel(FrontEnd):
    """Log-mel spectra of 32 ms at 16 kHz. Frame ``i`` is centred on ``i`` hundredths of a second.

    Parameters
    ----------
    n_bands
        Mel bands between 50 Hz and 7.6 kHz.
    """

    sample_rate = RATE_HZ
    window: Tensor
    bands: Tensor

    def __init__(self, n_bands: int = 64) -> None:
        super().__init__()
        if not 8 <= n_bands <= 96:
            raise PlanumError(f"front_end.n_bands is {n_bands}. Use 8 to 96.")
        self.n_features = n_bands
        self.register_buffer("window", torch.hann_window(512), persistent=False)
        bands = mel_bands(257, self.sample_rate, n_bands, 50, 7600)
        self.register_buffer("bands", bands, persistent=False)

    def forward(self, waveform: Tensor) -> Tensor:
        if compiled.serves(waveform):
            arrays = (each.numpy() for each in (waveform, self.window, self.bands))
            return torch.from_numpy(compiled_mel.band_power(*arrays).T)
        frames = pad(waveform, (256, 96)).unfold(0, 512, 160)
        return torch.cat(
            [
                _band_power(block * self.window, self.bands)
                for block in _split(frames, _SPECTRUM_FRAMES)
            ]
        )

    def normalise(self, recordings: Sequence[Tensor]) -> None:
        """Take logarithms over a floor that follows the level, and remove each band's mean."""
        heard = [each for each in recordings if len(each)]
        if all(compiled.serves(each) and each.stride(0) == 1 for each in heard):
            compiled_mel.normalise([each.numpy().T for each in heard], _FLOOR, _LOG_GAIN)
            return
        blocks = _blocks(recordings)
        floor = _FLOOR * _mean([block.sum() for block in blocks], blocks) / self.n_features + 1e-20
        for block in blocks:
            block.add_(floor).log_().mul_(_LOG_GAIN)
        _centre(blocks)


class HtkMfcc(FrontEnd):
    """HTK's MFCC_E at 8 kHz, as the published network expects. Frame ``i`` starts at ``i`` hops."""

    sample_rate = 8_000
    n_features = 13
    window: Tensor
    bands: Tensor
    cosines: Tensor

    def __init__(self) -> None:
        super().__init__()
        orders, bands = torch.arange(1, 13), torch.arange(40)[:, None]
        # The lifter and all other gains per coefficient cancel in `normalise`.
        cosines = torch.cos(math.pi * orders * (bands + 0.5) / 40)
        self.register_buffer("cosines", cosines, persistent=False)
        self.register_buffer("window", torch.hamming_window(160, periodic=False), persistent=False)
        self.register_buffer("bands", mel_bands(129, 8_000, 40, 0, 4_000), persistent=False)

    def forward(self, waveform: Tensor) -> Tensor:
        frames = pad(waveform, (0, 80)).unfold(0, 160, 80)
        return torch.cat([self._cepstra(block) for block in _split(frames, _SPECTRUM_FRAMES)])

    def _cepstra(self, frames: Tensor) -> Tensor:
        emphasised = frames - 0.97 * torch.cat([frames[:, :1], frames[:, :-1]], dim=1)
        spectra = _band_power(emphasised * self.window, self.bands)
        energy = frames.square().sum(1, keepdim=True)
        return torch.cat([_log(spectra) @ self.cosines, _log(energy)], dim=1)

    def normalise(self, recordings: Sequence[Tensor]) -> None:
        """Floor the energy 50 dB under its peak, and scale z-scores by a quarter."""
        peak = torch.stack([block[:, -1].max() for block in _blocks(recordings)]).max()
        for block in _blocks(recordings):
            block[:, -1].clamp_(min=peak - 5 * math.log(10))
        super().normalise(recordings)
        for block in _blocks(recordings):
            block.mul_(0.25)


def mel_bands(n_bins: int, rate_hz: int, n_bands: int, low_hz: float, high_hz: float) -> Tensor:
    """(band, bin) weights, triangular on the mel scale as in HTK."""
    bins = torch.linspace(0, rate_hz / 2, n_bins).div(700).log1p()
    edges = torch.linspace(math.log1p(low_hz / 700), math.log1p(high_hz / 700), n_bands + 2)
    return (1 - (bins - edges[1:-1, None]).abs() / (edges[1] - edges[0])).clamp(min=0)


def _band_power(frames: Tensor, bands: Tensor) -> Tensor:
    parts = torch.view_as_real(torch.fft.rfft(frames, 2 * bands.shape[1] - 2)).square_()
    return affine(parts[..., 0] + parts[..., 1], bands)


def _log(power: Tensor) -> Tensor:
    # HTK's floor is one step of a 16-bit sample.
    return power.clamp(min=2.0**-30).log()


def _blocks(recordings: Sequence[Tensor]) -> list[Tensor]:
    return [block for each in recordings if len(each) for block in _split(each, BLOCK_FRAMES)]


def _split(frames: Tensor, size_on_cpu: int) -> Sequence[Tensor]:
    return frames.split(size_on_cpu if frames.is_cpu else CARD_FRAMES)


def _mean(sums: list[Tensor], blocks: Sequence[Tensor]) -> Tensor:
    return torch.stack(sums).sum(0) / sum(map(len, blocks))


def _centre(blocks: Sequence[Tensor]) -> None:
    mean = _mean([block.sum(0) for block in blocks], blocks)
    for block in blocks:
        block.sub_(mean)
