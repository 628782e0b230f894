"""Label and feature distribution smoothing, from "Delving into Deep Imbalanced Regression" (Yang et al., 2021)."""

import torch
from torch import Tensor, nn

from recsys_plugin.training.examples import OLDEST_YEARS

_BLUR_YEARS = 2.0
_MAX_WEIGHT_RATIO = 10  # or one wrong label at a rare age would steer the whole network
_MOMENTUM = 0.5
_MAX_VARIANCE_RATIO = 10.0
_LEAST_COUNT = 4  # of examples at an age, for their mean and variance to say anything


def whole_years(years: Tensor) -> Tensor:
    return years.round().long().clamp(0, OLDEST_YEARS)


def label_weights(years: Tensor) -> Tensor:
    """A weight for each whole year: the inverse of the blurred histogram of `years`. They average 1 over `years`."""
    ages = whole_years(years)
    density = _blur() @ torch.bincount(ages, minlength=OLDEST_YEARS + 1).float()
    weights = 1 / density.clamp(min=density.max() / _MAX_WEIGHT_RATIO)
    return weights / weights[ages].mean()


class FeatureSmoothing(nn.Module):
    """Moves each age's features to the mean and variance that they share with neighbouring ages.

    It uses the statistics of earlier epochs, so in the first it changes nothing. Only training uses it.
    """

    counts: Tensor
    moments: Tensor  # sums of the features and of their squares, for each age
    earlier_counts: Tensor
    earlier_moments: Tensor
    blur: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for prefix in ("", "earlier_"):
            self.register_buffer(f"{prefix}counts", torch.zeros(OLDEST_YEARS + 1, 1))
            self.register_buffer(f"{prefix}moments", torch.zeros(2, OLDEST_YEARS + 1, width))
        self.register_buffer("blur", _blur(), persistent=False)

    def forward(self, features: Tensor, years: Tensor) -> Tensor:
        """`features` is (batch, width)."""
        with torch.autocast(features.device.type, enabled=False):
            features, ages = features.float(), whole_years(years)
            self.counts.index_add_(0, ages, torch.ones_like(features[:, :1]))
            self.moments.index_add_(1, ages, torch.stack([features, features**2]).detach())
            counts = self.earlier_counts
            mean, mean_square = self.earlier_moments / counts.clamp(min=1e-6)
            variance = (mean_square - mean**2).clamp(min=1e-6)
            neighbours = self.blur[ages] * counts.T
            neighbours = neighbours / neighbours.sum(dim=1, keepdim=True).clamp(min=1e-6)
            ratio = (neighbours @ variance / variance[ages]).clamp(1 / _MAX_VARIANCE_RATIO, _MAX_VARIANCE_RATIO)
            smoothed = (features - mean[ages]) * ratio.sqrt() + neighbours @ mean
            return torch.where(counts[ages] >= _LEAST_COUNT, smoothed, features)

    def end_epoch(self) -> None:
        for earlier, latest in ((self.earlier_counts, self.counts), (self.earlier_moments, self.moments)):
            earlier.lerp_(latest, 1 - _MOMENTUM)
            latest.zero_()


def _blur() -> Tensor:
    """A Gaussian for each age. Rows add up to 1, so the ends of the scale do not look rarer than they are."""
    ages = torch.arange(OLDEST_YEARS + 1.0)
    return (-(((ages[:, None] - ages) / _BLUR_YEARS) ** 2) / 2).softmax(dim=1)
