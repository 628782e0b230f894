"""Running a network on a GPU with one call, where launching its kernels one by one takes longer than they do."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Tensor
    outputs: Tensor


class Replayed:
    """Records `network` once for each shape of input, so give it few. What it runs must not depend on the values."""

    def __init__(self, network: Callable[[Tensor], Tensor]) -> None:
        self._network = network
        self._recordings: dict[torch.Size, _Recording] = {}
        self._lock = threading.Lock()  # a recording has one place for its inputs, and one for its outputs

    def __call__(self, inputs: Tensor) -> Tensor:
        with self._lock, torch.cuda.device(inputs.device), torch.inference_mode():
            if inputs.shape not in self._recordings:
                self._recordings[inputs.shape] = self._record(inputs.clone())
            recording = self._recordings[inputs.shape]
            recording.inputs.copy_(inputs)
            recording.graph.replay()
            return recording.outputs.clone()

    def _record(self, inputs: Tensor) -> _Recording:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._network(inputs)  # cuDNN and cuBLAS set themselves up on first use, which cannot be recorded
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            return _Recording(graph, inputs, self._network(inputs))
