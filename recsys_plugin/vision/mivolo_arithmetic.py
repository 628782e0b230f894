"""MiVOLO's large products, as each kind of processor does them quickest."""

from collections.abc import Callable
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

_QUERIES_TOGETHER = 384  # their scores against every key then stay in the processor's cache


class Arithmetic(NamedTuple):
    """`attend` takes queries, scaled keys, values, and what each query adds to a key's score by row and by column."""

    linear: Callable[[nn.Linear | nn.Conv2d], nn.Module]
    attend: Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]


def _packed(weight: Tensor) -> Tensor:
    """In the order that oneDNN reads it, which it would otherwise work out for each product."""
    return cast(Tensor, torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _QUERIES_TOGETHER))


def _times(x: Tensor, packed: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias` as `torch.compile` calls oneDNN. Torch's default, MKL, leaves AMD's AVX-512 unused."""
    return cast(Tensor, torch.ops.mkldnn._linear_pointwise(x.contiguous(), packed, bias, "none", [], ""))


class _OneDnnLinear(nn.Module):
    def __init__(self, layer: nn.Linear | nn.Conv2d) -> None:
        super().__init__()
        self._weight, self._bias = _packed(layer.weight.flatten(1)), layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return _times(x, self._weight, self._bias)


def _attend_in_pieces(queries: Tensor, keys: Tensor, values: Tensor, by_row: Tensor, by_column: Tensor) -> Tensor:
    grid, keys, values = by_row.shape[1], _packed(keys), _packed(values.T)
    attended = []
    for start in range(0, len(queries), _QUERIES_TOGETHER):
        some = slice(start, start + _QUERIES_TOGETHER)
        scores = _times(queries[some], keys)
        scores.view(-1, grid, grid).add_(by_row[some, :, None]).add_(by_column[some, None, :])
        attended.append(_times(scores.softmax(dim=1), values))
    return torch.cat(attended)


class _HalfLinear(nn.Module):
    """In float16. Rounding a weight shifts every token alike, so what was rounded off is multiplied too."""

    def __init__(self, layer: nn.Linear | nn.Conv2d) -> None:
        super().__init__()
        weight = layer.weight.flatten(1).contiguous()
        self._rounded, self._rest = weight.half(), (weight - weight.half()).half()
        self._bias = None if layer.bias is None else layer.bias.half()

    def forward(self, x: Tensor) -> Tensor:
        rows = x.half().flatten(0, -2)
        product = functional.linear(rows, self._rest, self._bias).addmm_(rows, self._rounded.T)
        return torch.unflatten(product, 0, x.shape[:-1])


def _attend_at_once(queries: Tensor, keys: Tensor, values: Tensor, by_row: Tensor, by_column: Tensor) -> Tensor:
    grid, scores = by_row.shape[1], torch.mm(queries, keys.T, out_dtype=torch.float32)
    scores.view(-1, grid, grid).add_(by_row[:, :, None]).add_(by_column[:, None, :])
    return scores.softmax(dim=1).half() @ values


ONE_DNN = Arithmetic(_OneDnnLinear, _attend_in_pieces)
TENSOR_CORES = Arithmetic(_HalfLinear, _attend_at_once)
