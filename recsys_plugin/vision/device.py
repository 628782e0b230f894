"""Where networks run."""

from typing import TYPE_CHECKING

from recsys_plugin.errors import InvalidInputError, ModelUnavailableError

if TYPE_CHECKING:
    import torch


def torch_device(setting: str) -> "torch.device":
    """The device that `RECSYS_DEVICE` asks for."""
    import torch

    if setting == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(setting)
    except RuntimeError:
        raise InvalidInputError(f"RECSYS_DEVICE is {setting!r}; use auto, cpu or cuda:N.") from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ModelUnavailableError(f"RECSYS_DEVICE is {setting!r}, but PyTorch finds no such GPU.")
    return device
