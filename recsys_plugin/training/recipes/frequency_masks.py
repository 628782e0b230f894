"""Which spatial frequencies of a face tell its classes apart."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.nn import functional

from recsys_plugin.vision.trained_networks import Discriminator

ELSEWHERE = 0.1  # the mask's value where the task's signal does not lie
_SIGNAL_SHARE = 0.25  # of all frequencies


def spectrum(faces: Tensor) -> Tensor:
    """The 2-D Fourier transform of each channel."""
    return torch.fft.fft2(faces.float(), norm="ortho")  # type: ignore[no-any-return]


def frequency_mask(
    network: Discriminator, batches: Iterable[tuple[Tensor, Tensor]], logits_of: Callable[[Tensor], Tensor]
) -> Tensor:
    """A (side, side) mask for one task. `batches` gives faces and their one-hot classes, all 0 where unknown.

    What sets a class's average face apart is weighted by where the network looks when it sees that face. The mask is
    1 at the frequencies where this is strongest compared with the faces' own amplitude.
    """
    totals = [
        (torch.einsum("nk,ncyx->kcyx", classes, faces), classes.sum(dim=0), spectrum(faces).abs().sum(dim=(0, 1)))
        for faces, classes in batches
    ]
    sums, counts, amplitude = (torch.stack(parts).sum(dim=0) for parts in zip(*totals, strict=True))
    averages = sums / counts.clamp(min=1)[:, None, None, None]
    distinctive = (averages - sums.sum(dim=0) / counts.sum().clamp(min=1)) * _activations(network, averages, logits_of)
    signal = torch.einsum("k,kcyx->yx", counts, spectrum(distinctive).abs()) / amplitude.clamp(min=1e-6)
    return torch.where(signal >= signal.quantile(1 - _SIGNAL_SHARE), 1.0, ELSEWHERE)


def _activations(network: Discriminator, averages: Tensor, logits_of: Callable[[Tensor], Tensor]) -> Tensor:
    """For each class's average face, activation times gradient of that class's logit, from 0 to 1 at each pixel."""
    features = network.eval().layers(averages)
    (gradients,) = torch.autograd.grad(logits_of(network.head(features)).diagonal().sum(), features)
    maps = (features.detach() * gradients).abs().sum(dim=1, keepdim=True)
    maps = functional.interpolate(maps, averages.shape[2:], mode="bilinear")
    return maps / maps.amax(dim=(2, 3), keepdim=True).clamp(min=1e-12)
