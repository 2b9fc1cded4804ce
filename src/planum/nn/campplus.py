"""CAM++, a network that tells voices apart (Wang et al. 2023), for its published weights."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

#: Each dense block's number of layers, and their dilation.
_BLOCKS = ((12, 1), (24, 2), (16, 2))
#: The network averages its context over this many input frames. Longer input is not supported.
MOST_FRAMES = 200


class CAMPlusPlus:
    """Maps ``(batch, time, 80)`` centred Kaldi filterbanks to ``(batch, 192)`` unit vectors."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    @torch.inference_mode()
    def __call__(self, filterbanks: Tensor) -> Tensor:
        if filterbanks.shape[1] > MOST_FRAMES:
            raise ValueError(f"Got {filterbanks.shape[1]} frames, and {MOST_FRAMES} is the most.")
        x = self._front(filterbanks.mT[:, None]).flatten(1, 2)
        x = F.conv1d(x, self.weights["xvector.tdnn.linear.weight"], stride=2, padding=2)
        x = self._activate(x, "xvector.tdnn.nonlinear")
        for block, (n_layers, dilation) in enumerate(_BLOCKS, 1):
            for layer in range(1, n_layers + 1):
                grown = self._dense(x, f"xvector.block{block}.tdnnd{layer}", dilation)
                x = torch.cat([x, grown], 1)
            x = self._activate(x, f"xvector.transit{block}.nonlinear")
            x = self._mix(x, f"xvector.transit{block}.linear")
        x = self._activate(x, "xvector.out_nonlinear")
        x = self._mix(torch.cat([x.mean(2), x.std(2)], 1)[..., None], "xvector.dense.linear")
        return F.normalize(self._normalise(x, "xvector.dense.nonlinear.batchnorm")[..., 0])

    def _front(self, x: Tensor) -> Tensor:
        """Residual convolutions over frequency and time, which halve the bands three times."""
        x = self._convolve(x, "head.conv1", "head.bn1").relu_()
        for name in ("head.layer1.0", "head.layer1.1", "head.layer2.0", "head.layer2.1"):
            stride = 2 if name.endswith("0") else 1
            y = self._convolve(x, f"{name}.conv1", f"{name}.bn1", stride).relu_()
            y = self._convolve(y, f"{name}.conv2", f"{name}.bn2")
            if stride == 2:
                x = self._convolve(x, f"{name}.shortcut.0", f"{name}.shortcut.1", stride)
            x = y.add_(x).relu_()
        return self._convolve(x, "head.conv2", "head.bn2", 2).relu_()

    def _dense(self, x: Tensor, name: str, dilation: int) -> Tensor:
        x = self._mix(self._activate(x, f"{name}.nonlinear1"), f"{name}.linear1")
        x = self._activate(x, f"{name}.nonlinear2")
        kernel = self.weights[f"{name}.cam_layer.linear_local.weight"]
        # The context is the whole input's mean plus a segment's, and here the two are the same.
        context = self._mix(2 * x.mean(2, keepdim=True), f"{name}.cam_layer.linear1").relu_()
        mask = self._mix(context, f"{name}.cam_layer.linear2").sigmoid_()
        return F.conv1d(x, kernel, padding=dilation, dilation=dilation) * mask

    def _convolve(self, x: Tensor, name: str, norm: str, stride: int = 1) -> Tensor:
        kernel = self.weights[f"{name}.weight"]
        x = x.contiguous(memory_format=torch.channels_last)
        x = F.conv2d(x, kernel, stride=(stride, 1), padding=kernel.shape[-1] // 2)
        return self._normalise(x, norm)

    def _mix(self, x: Tensor, name: str) -> Tensor:
        return F.conv1d(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def _activate(self, x: Tensor, name: str) -> Tensor:
        return self._normalise(x, f"{name}.batchnorm").relu_()

    def _normalise(self, x: Tensor, name: str) -> Tensor:
        keys = ("running_mean", "running_var", "weight", "bias")
        mean, variance, weight, bias = (self.weights.get(f"{name}.{key}") for key in keys)
        return F.batch_norm(x, mean, variance, weight, bias)
