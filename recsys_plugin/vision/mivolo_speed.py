"""Rewrites a trained MiVOLO for inference. The outputs stay within 0.001 of the plain network's."""

from typing import cast

import torch
from timm.models.volo import OutlookAttention
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from recsys_plugin.vision.cuda_graphs import Replayed
from recsys_plugin.vision.mivolo_arithmetic import ONE_DNN, TENSOR_CORES, Arithmetic
from recsys_plugin.vision.mivolo_network import CrossAttention


def speed_up(network: nn.Module, device: torch.device) -> nn.Module:
    """The network on `device`, no longer trainable."""
    network = network.eval().requires_grad_(False)
    for stem in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for position, layer in enumerate(list(stem)):
            if isinstance(layer, nn.BatchNorm2d):
                stem[position - 1] = fuse_conv_bn_eval(cast(nn.Conv2d, stem[position - 1]), layer)
                stem[position] = nn.Identity()
    network.to(device)
    if device.type == "cuda":
        return _OnGpu(network)
    if device.type == "cpu" and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        for module in network.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
        _rewrite(network, ONE_DNN)
    return network


class _OnGpu(nn.Module):
    """The stems and the last layers stay in float32: rounding in either would use up the tolerance alone."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        for part in ("patch_embed", "network"):
            _rewrite(network.get_submodule(part), TENSOR_CORES)
        self.network, self._replayed = network, Replayed(self._without_tf32)

    def forward(self, crops: Tensor) -> Tensor:
        return self._replayed(crops)

    def _without_tf32(self, crops: Tensor) -> Tensor:
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return cast(Tensor, self.network(crops))


def _rewrite(module: nn.Module, arithmetic: Arithmetic) -> None:
    for name, child in module.named_children():
        if isinstance(child, CrossAttention):
            setattr(module, name, _CrossAttention(child, arithmetic))
        elif isinstance(child, OutlookAttention):
            setattr(module, name, _OutlookAttention(child, arithmetic))
        elif isinstance(child, nn.Linear):
            setattr(module, name, arithmetic.linear(child))
        else:
            _rewrite(child, arithmetic)


class _CrossAttention(nn.Module):
    """Works on one image's tokens, channels last, and never builds the whole table of relative positions."""

    def __init__(self, trained: CrossAttention, arithmetic: Arithmetic) -> None:
        super().__init__()
        linear, self._mix = arithmetic
        self.qkv_f, self.qkv_p = linear(trained.qkv_f), linear(trained.qkv_p)
        self.mlp = nn.Sequential(linear(trained.mlp.fc1), trained.mlp.act, linear(trained.mlp.fc2))
        self._scale, self._shift = (
            each.permute(1, 2, 0).flatten(0, 1).contiguous() for each in trained.norm.parameters()
        )
        self._epsilon, grid = trained.norm.eps, trained.norm.normalized_shape[1]
        offsets = torch.arange(grid) - torch.arange(grid)[:, None] + grid - 1  # (query, key)
        self._rows, self._columns = trained.pos_embed.height_rel[offsets], trained.pos_embed.width_rel[offsets]

    def forward(self, faces: Tensor, bodies: Tensor) -> Tensor:
        fused = torch.stack([self._fuse(face, body) for face, body in zip(faces, bodies, strict=True)])
        return torch.unflatten(fused.float(), 1, faces.shape[2:]).permute(0, 3, 1, 2)

    def _fuse(self, face: Tensor, body: Tensor) -> Tensor:
        face_q, face_k, face_v = self.qkv_f(face.flatten(1).T).chunk(3, dim=1)
        body_q, body_k, body_v = self.qkv_p(body.flatten(1).T).chunk(3, dim=1)
        both = torch.cat([self._attend(face_q, body_k, body_v), self._attend(body_q, face_k, face_v)], dim=1).float()
        variance, mean = torch.var_mean(both, correction=0)  # `layer_norm` would give this one long row to one core
        return cast(Tensor, self.mlp((both - mean) * (variance + self._epsilon).rsqrt() * self._scale + self._shift))

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        grid = len(self._rows)
        placed = torch.unflatten(queries.float(), 0, (grid, grid))
        by_row = torch.einsum("yxc,ykc->yxk", placed, self._rows).flatten(0, 1)
        by_column = torch.einsum("yxc,xkc->yxk", placed, self._columns).flatten(0, 1)
        return self._mix(queries, keys * keys.shape[1] ** -0.5, values, by_row, by_column)


class _OutlookAttention(nn.Module):
    """Takes strided slices, channels last, in place of unfolding and folding."""

    def __init__(self, trained: OutlookAttention, arithmetic: Arithmetic) -> None:
        super().__init__()
        self.v, self.attn, self.proj = map(arithmetic.linear, (trained.v, trained.attn, trained.proj))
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
