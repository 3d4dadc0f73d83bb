"""Score a network on the validation pairs."""

from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from pisr.data.resize import bicubic, crop_to_multiple
from pisr.data.store import Pair
from pisr.networks.graph import crop, pad
from pisr.networks.residual import LUMA
from pisr.runtime.arrays import Pixels
from pisr.training.batches import as_tensor

Predict = Callable[[Tensor, Tensor], Tensor]  # from low and high, both with the halo


class Validation:
    def __init__(
        self, pairs: Sequence[Pair], scale: int, alignment: int, device: torch.device
    ) -> None:
        self.pairs = [
            Pair(crop_to_multiple(low, alignment), crop_to_multiple(high, alignment * scale))
            for low, high in pairs
        ]
        self._scale, self._device = scale, device
        self.bicubic = [bicubic(low, *high.shape[:2]) for low, high in self.pairs]

    @torch.no_grad()
    def outputs(self, predict: Predict, halo: int) -> list[Pixels]:
        images = []
        for pair in self.pairs:
            low, high = (as_tensor(half[None]).to(self._device) for half in pair)
            output = predict(pad(low, halo), pad(high, halo * self._scale))[0].nan_to_num()
            levels = (output.clamp(0, 1) * 255).round().byte().permute(1, 2, 0)
            images.append(levels.numpy(force=True).reshape(pair.high.shape))
        return images

    def psnr_db(self, outputs: Sequence[Pixels]) -> float:
        """The mean PSNR on full-range luma, less a border of `scale` pixels."""
        scores = []
        for output, (_, high) in zip(outputs, self.pairs, strict=True):
            error = torch.from_numpy(output.astype(np.float32) - high)
            error = crop(error @ LUMA if error.ndim == 3 else error, self._scale)
            scores.append(float(10 * torch.log10(255**2 / error.square().mean().clamp(min=0.01))))
        return round(fmean(scores), 4)
