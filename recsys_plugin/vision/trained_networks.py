"""The networks that `train` fits, and their checkpoint. Importing this module imports torch."""

from pathlib import Path
from typing import cast

import numpy as np
import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from recsys_plugin.domain import BAND_STARTS_YEARS, Floats
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.vision.device import torch_device
from recsys_plugin.vision.mivolo_network import SIZES, build_network
from recsys_plugin.vision.mivolo_speed import speed_up
from recsys_plugin.vision.trained import METADATA_KEY, Description

DEX_AGES = range(101)
DEX_RESIDUALS = range(-30, 31)
AGE_GROUP_STARTS_YEARS = (0, 3, 8, 13, 18, 30, 45, 60)

_HEAD_WIDTH = 512
_DISCRIMINATOR_WIDTHS = (24, 48, 96, 128)


class PeopleNetwork(nn.Module):
    def read(self, inputs: Tensor) -> Tensor:
        """A row for each input: years, the probability of female, then those of the age bands if it gives them."""
        raise NotImplementedError

    def answers(self, inputs: Floats) -> Floats:
        """`read`, from and to arrays."""
        with torch.inference_mode():
            batch = torch.from_numpy(inputs).to(next(self.parameters()).device)
            return np.asarray(self.read(batch).float().cpu())


class Mivolo(PeopleNetwork):
    def __init__(self, description: Description) -> None:
        super().__init__()
        size, with_body = SIZES[description.backbone], description.crops != "face"
        self.volo = build_network(description.side, with_body=with_body, size=size)
        self._mean, self._range = description.mean_age_years, description.age_range_years

    def decode(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Years, and the logit of female."""
        male, female, raw_age = outputs.float().unbind(dim=1)
        return raw_age * self._range + self._mean, female - male

    def read(self, inputs: Tensor) -> Tensor:
        years, female = self.decode(self.volo(inputs))
        return torch.stack([years.clamp(min=0), female.sigmoid()], dim=1)


class YearClassifier(nn.Module):
    """From a crop, or the frozen encoder's vector of it, to logits over whole `years` and the logit of female."""

    years: Tensor

    def __init__(self, description: Description, years: range, *, pretrained: bool) -> None:
        super().__init__()
        self.register_buffer("years", torch.tensor(years, dtype=torch.float32), persistent=False)
        self.layers: nn.Module
        if description.encoder:
            self.layers = nn.Sequential(
                nn.BatchNorm1d(description.dimensions, eps=1e-7, affine=False),
                nn.Dropout(0.2),
                nn.Linear(description.dimensions, _HEAD_WIDTH),
                nn.GELU(),
                nn.Dropout(0.5),
                nn.Linear(_HEAD_WIDTH, len(years) + 1),
            )
        else:
            self.layers = timm.create_model(description.backbone, pretrained=pretrained, num_classes=len(years) + 1)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.layers(inputs).float()
        return logits[:, :-1], logits[:, -1]

    def expected(self, logits: Tensor) -> Tensor:
        return (logits.softmax(dim=1) * self.years).sum(dim=1)


class Dex(PeopleNetwork):
    """Deep expectation (Rothe et al.), with the residual model of Agustsson et al. if the description has one."""

    def __init__(self, description: Description, *, pretrained: bool = False) -> None:
        super().__init__()
        self.first = YearClassifier(description, DEX_AGES, pretrained=pretrained)
        self.second = (
            YearClassifier(description, DEX_RESIDUALS, pretrained=pretrained) if description.residual else None
        )

    def read(self, inputs: Tensor) -> Tensor:
        logits, female = self.first(inputs)
        ages = self.first.years.expand_as(logits)
        if self.second:
            ages = (ages + self.second.expected(self.second(inputs)[0])[:, None]).clamp(min=0)
        return _from_distribution(logits.softmax(dim=1), ages, ages, female)


class Discriminator(PeopleNetwork):
    """Gives logits of the eight age groups, of female, and of the face being real and not drawn."""

    group_years: Tensor  # the mean age of each group's training photos

    def __init__(self, description: Description) -> None:
        super().__init__()
        self.layers = halving_convolutions(_DISCRIMINATOR_WIDTHS)
        features = _DISCRIMINATOR_WIDTHS[-1] * (description.side >> len(_DISCRIMINATOR_WIDTHS)) ** 2
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(0.3), nn.Linear(features, len(AGE_GROUP_STARTS_YEARS) + 2))
        self.register_buffer("group_years", torch.tensor(AGE_GROUP_STARTS_YEARS, dtype=torch.float32))

    def forward(self, faces: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits = self.head(self.layers(faces.contiguous(memory_format=torch.channels_last))).float()
        return logits[:, :-2], logits[:, -2], logits[:, -1]

    def read(self, inputs: Tensor) -> Tensor:
        logits, female, _ = self(inputs)
        starts = logits.new_tensor(AGE_GROUP_STARTS_YEARS).expand_as(logits)
        return _from_distribution(logits.softmax(dim=1), self.group_years, starts, female)


def halving_convolutions(widths: tuple[int, ...]) -> nn.Sequential:
    """DCGAN's way down from RGB: each layer halves the sides."""
    layers: list[nn.Module] = []
    for before, after in zip((3, *widths), widths, strict=False):
        layers += [nn.Conv2d(before, after, 4, 2, 1, bias=False), nn.BatchNorm2d(after), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers)


def checkpoint_bytes(network: PeopleNetwork, description: Description) -> bytes:
    """A safetensors file that `load_network` reads."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    return save(tensors, {METADATA_KEY: description.model_dump_json()})


def read_network(path: Path, description: Description) -> PeopleNetwork:
    """On the CPU, and still trainable."""
    try:
        kind = {"dex": Dex, "mivolo": Mivolo, "frequency-critic": Discriminator}[description.recipe]
        network = cast(PeopleNetwork, kind(description))
        network.load_state_dict(load_file(path))
    except (SafetensorError, OSError, LookupError, RuntimeError) as error:
        raise InvalidInputError(f"{path} is damaged: its tensors do not fit its network. Train it again.") from error
    return network


def load_network(path: Path, description: Description, device: str) -> PeopleNetwork:
    """Ready for reading, on that device."""
    network = read_network(path, description)
    if isinstance(network, Mivolo):
        network.volo = speed_up(network.volo, torch_device(device))
    return network.to(torch_device(device)).eval()


def _from_distribution(chances: Tensor, years: Tensor, starts: Tensor, female_logits: Tensor) -> Tensor:
    """Each class has `years` and begins at `starts`. One that straddles the start of a band is shared out."""
    reaches = (starts[..., None] - starts.new_tensor(BAND_STARTS_YEARS) + 1).clamp(0, 1)
    in_band = -reaches.diff(append=torch.zeros_like(reaches[..., :1]))
    bands = (chances[..., None] * in_band).sum(dim=1)
    return torch.column_stack([(chances * years).sum(dim=1), female_logits.sigmoid(), bands])
