"""Where networks run."""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING

from recsys_plugin.errors import InvalidInputError, ModelUnavailableError

if TYPE_CHECKING:
    import torch


def usable_cores() -> int:
    """OMP_NUM_THREADS where it is set, as it is for each of a worker's processes."""
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(limit):
        return int(limit)
    return os.process_cpu_count() or 1


@cache
def photo_threads() -> ThreadPoolExecutor:
    """One for each core, for work that lets go of the GIL. What runs in them must not wait for them."""
    return ThreadPoolExecutor(usable_cores(), "photos")


def uses_cpu(setting: str) -> bool:
    """On a machine with no NVIDIA driver, this answers without importing torch."""
    if setting == "auto":
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            return True
    return setting == "cpu" or torch_device(setting).type == "cpu"


def torch_device(setting: str) -> torch.device:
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
