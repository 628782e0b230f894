"""What a recipe is given, and what it hands to the loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from timm.optim.muon import Muon
from torch import Tensor, nn
from torch.nn import functional

from recsys_plugin.settings import Settings
from recsys_plugin.training.examples import Example
from recsys_plugin.training.loading import Batch, Data, Loader
from recsys_plugin.training.options import Options
from recsys_plugin.vision.trained import Description
from recsys_plugin.vision.trained_networks import PeopleNetwork

_WEIGHT_DECAY = 0.05

type Descend = Callable[[Tensor, torch.optim.Optimizer], None]
"""Takes one step of an optimizer down a loss."""


@dataclass(frozen=True, slots=True)
class Stage:
    """Some epochs of one kind of step. A recipe yields stages, each when the one before has ended."""

    name: str
    description: Description
    network: PeopleNetwork  # what is validated, and saved if this stage is the last
    step: Callable[[Batch, Descend], Tensor]  # gives the loss to show
    optimizers: Sequence[torch.optim.Optimizer]
    epochs: int  # this and the next, unless the options say otherwise
    batch_size: int
    companions: Sequence[nn.Module] = ()  # whatever else holds state that a resumed run needs
    frozen: Sequence[nn.Module] = ()  # kept in evaluation mode, so that their statistics stay too
    after_epoch: Callable[[], None] = lambda: None


@dataclass(frozen=True, slots=True)
class Course:
    """One run's options and examples."""

    options: Options
    settings: Settings
    device: torch.device
    loader: Loader
    training: Sequence[Example]
    validation: Sequence[Example]
    _loaded: dict[object, tuple[Data, Data]] = field(default_factory=dict)

    @property
    def knows_gender(self) -> bool:
        return len({each.known.gender for each in self.training} - {None}) > 1

    @property
    def middle_years(self) -> Tensor:
        """Of each training example."""
        return torch.tensor([np.mean(each.years) for each in self.training], dtype=torch.float32)

    def describe(self, **values: Any) -> Description:
        usual: dict[str, Any] = {"recipe": self.options.recipe, "knows_gender": self.knows_gender}
        return Description(**usual | values)

    def data(self, description: Description) -> tuple[Data, Data]:
        """For training and for validation. Stages whose networks take the same crops share them."""
        key = (description.side, description.crops, description.face_margin)
        if key not in self._loaded:
            self._loaded.clear()
            training, validation = (self.loader.load(part, description) for part in (self.training, self.validation))
            self._loaded[key] = training, validation
        return self._loaded[key]

    def optimizer(
        self, module: nn.Module, rate: float, *, scale: float = 1, muon: bool = False, **values: Any
    ) -> torch.optim.Optimizer:
        """AdamW or Muon for what is trainable in `module`, which goes to the device. A given rate is scaled too."""
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, parameter in module.to(self.device).named_parameters():
            if parameter.requires_grad:
                is_hidden_matrix = parameter.ndim in (2, 4) and name.endswith("weight") and "head." not in name
                (matrices if is_hidden_matrix else others).append(parameter)
        groups = [
            {"params": matrices, "weight_decay": _WEIGHT_DECAY},
            {"params": others, "weight_decay": 0, "use_fallback": True},
        ]
        rate = scale * (self.options.learning_rate or rate)
        return Muon(groups, rate, nesterov=True) if muon else torch.optim.AdamW(groups, rate, fused=True, **values)


def gender_loss(female_logits: Tensor, female: Tensor) -> Tensor:
    """Cross-entropy over the rows that have a gender; 0 if none has."""
    known = ~female.isnan()
    losses = functional.binary_cross_entropy_with_logits(female_logits, female.nan_to_num(), reduction="none")
    return (losses * known).sum() / known.sum().clamp(min=1)


def years_outside(years: Tensor, least: Tensor, most: Tensor) -> Tensor:
    """How far `years` lies above (positive) or below a range; 0 inside it."""
    return (years - most).relu() - (least - years).relu()
