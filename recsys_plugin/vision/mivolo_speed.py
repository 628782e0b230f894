"""Rewrites a trained MiVOLO for inference. The outputs stay the same, up to the order of float32 additions."""

from typing import cast

import torch
from timm.models.volo import OutlookAttention
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from recsys_plugin.vision.mivolo_network import CrossAttention

_QUERIES_TOGETHER = 384  # their scores against every key then stay in the processor's cache


def speed_up(network: nn.Module, device: torch.device) -> nn.Module:
    """The network on `device`, no longer trainable."""
    network = network.eval().requires_grad_(False)
    for stem in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for position, layer in enumerate(list(stem)):
            if isinstance(layer, nn.BatchNorm2d):
                stem[position - 1] = fuse_conv_bn_eval(cast(nn.Conv2d, stem[position - 1]), layer)
                stem[position] = nn.Identity()
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    if device.type == "cpu" and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        _rewrite_for_cpu(network)
    return network.to(device)


def _rewrite_for_cpu(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, CrossAttention):
            setattr(module, name, _CrossAttention(child))
        elif isinstance(child, OutlookAttention):
            setattr(module, name, _OutlookAttention(child))
        elif isinstance(child, nn.Linear):
            setattr(module, name, _Linear(child))
        else:
            _rewrite_for_cpu(child)


def _times(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias` in oneDNN, which on AMD processors is twice as fast as torch's default, MKL."""
    return functional.linear(x.contiguous().to_mkldnn(), weight, bias).to_dense()


class _Linear(nn.Module):
    def __init__(self, layer: nn.Linear | nn.Conv2d) -> None:
        super().__init__()
        self._weight = layer.weight.flatten(1).contiguous().to_mkldnn()
        self._bias = None if layer.bias is None else layer.bias.to_mkldnn()

    def forward(self, x: Tensor) -> Tensor:
        return _times(x, self._weight, self._bias)


class _CrossAttention(nn.Module):
    """Works on one image's tokens, channels last, and never builds the whole table of relative positions."""

    def __init__(self, trained: CrossAttention) -> None:
        super().__init__()
        self.qkv_f, self.qkv_p = _Linear(trained.qkv_f), _Linear(trained.qkv_p)
        self.mlp = nn.Sequential(_Linear(trained.mlp.fc1), trained.mlp.act, _Linear(trained.mlp.fc2))
        self._norm = [values.permute(1, 2, 0).flatten(0, 1).contiguous() for values in trained.norm.parameters()]
        grid = trained.norm.normalized_shape[1]
        offsets = torch.arange(grid) - torch.arange(grid)[:, None] + grid - 1  # (query, key)
        self._rows, self._columns = trained.pos_embed.height_rel[offsets], trained.pos_embed.width_rel[offsets]

    def forward(self, faces: Tensor, bodies: Tensor) -> Tensor:
        fused = torch.stack([self._fuse(face, body) for face, body in zip(faces, bodies, strict=True)])
        return torch.unflatten(fused, 1, faces.shape[2:]).permute(0, 3, 1, 2)

    def _fuse(self, face: Tensor, body: Tensor) -> Tensor:
        face_q, face_k, face_v = self.qkv_f(face.flatten(1).T).chunk(3, dim=1)
        body_q, body_k, body_v = self.qkv_p(body.flatten(1).T).chunk(3, dim=1)
        both = torch.cat([self._attend(face_q, body_k, body_v), self._attend(body_q, face_k, face_v)], dim=1)
        return cast(Tensor, self.mlp(functional.layer_norm(both, both.shape, self._norm[0], self._norm[1])))

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        grid = len(self._rows)
        placed = torch.unflatten(queries, 0, (grid, grid))
        by_row = torch.einsum("yxc,ykc->yxk", placed, self._rows).flatten(0, 1)
        by_column = torch.einsum("yxc,xkc->yxk", placed, self._columns).flatten(0, 1)
        keys, values = (keys * keys.shape[1] ** -0.5).to_mkldnn(), values.T.contiguous().to_mkldnn()
        attended = []
        for start in range(0, len(queries), _QUERIES_TOGETHER):
            some = slice(start, start + _QUERIES_TOGETHER)
            scores = _times(queries[some], keys)
            scores.view(-1, grid, grid).add_(by_row[some, :, None]).add_(by_column[some, None, :])
            attended.append(_times(scores.softmax(dim=1), values))
        return torch.cat(attended)


class _OutlookAttention(nn.Module):
    """Takes strided slices, channels last, in place of unfolding and folding."""

    def __init__(self, trained: OutlookAttention) -> None:
        super().__init__()
        self.v, self.attn, self.proj = _Linear(trained.v), _Linear(trained.attn), _Linear(trained.proj)
        self.pool = trained.pool
        self._heads, self._scale = trained.num_heads, trained.scale
        self._side, self._padding, self._stride = trained.kernel_size, trained.padding, trained.stride

    def forward(self, x: Tensor) -> Tensor:
        side, padding, stride = self._side, self._padding, self._stride
        weights = self.attn(self.pool(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        batch, rows, columns, _ = weights.shape
        weights = (weights.view(-1, side**2, side**2) * self._scale).permute(2, 0, 1).contiguous().softmax(dim=0)
        values = functional.pad(self.v(x), (0, 0, padding, padding, padding, padding))
        windows = [
            (slice(None), slice(row, row + stride * rows, stride), slice(column, column + stride * columns, stride))
            for row in range(side)
            for column in range(side)
        ]
        seen = torch.stack([torch.unflatten(values[window], 3, (self._heads, -1)) for window in windows], dim=4)
        mixed = (weights.permute(1, 2, 0).contiguous() @ seen.flatten(0, 3)).view(
            batch, rows, columns, self._heads, side**2, -1
        )
        folded = torch.unflatten(torch.zeros_like(values), 3, (self._heads, -1))
        for position, window in enumerate(windows):
            folded[window] += mixed[:, :, :, :, position]
        return cast(Tensor, self.proj(folded.flatten(3)[:, padding:-padding, padding:-padding]))
