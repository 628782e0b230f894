"""What a run may be asked for."""

from dataclasses import dataclass

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.vision.trained import FROZEN_CLIP, Recipe


@dataclass(frozen=True, slots=True)
class Options:
    """Named as on the command line. What is left as None, the recipe chooses."""

    recipe: Recipe
    epochs: int | None = None  # of each stage
    batch_size: int | None = None
    learning_rate: float | None = None
    side: int | None = None
    validation_share: float = 0.1
    seed: int = 0
    detect: bool = False
    # dex
    backbone: str = FROZEN_CLIP
    residual: bool = False
    from_scratch: bool = False
    # mivolo
    size: str | None = None
    start_from: str | None = None
    label_smoothing: bool = True
    feature_smoothing: bool = True
    # frequency-critic
    mask: bool = True

    def __post_init__(self) -> None:
        if not 0 < self.validation_share <= 0.5:
            raise InvalidInputError("--validation-share must be above 0, and at most 0.5.")
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise InvalidInputError("--learning-rate must be above 0, and at most 1.")
        if self.side is not None and (self.side % 16 or not 32 <= self.side <= 1024):
            raise InvalidInputError("--side must be a multiple of 16, from 32 to 1024.")
