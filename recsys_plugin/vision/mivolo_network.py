"""MiVOLO (Kuprashevich and Tolstykh, arXiv 2307.04616) on timm's VOLO. Importing this module imports torch.

Attribute names are those of the published checkpoints.
"""

from dataclasses import dataclass
from typing import cast

import torch
from timm.layers.bottleneck_attn import PosEmbedRel
from timm.layers.mlp import Mlp
from timm.models.volo import VOLO, PatchEmbed
from torch import Tensor, nn

_PATCH_PIXELS = 8


@dataclass(frozen=True, slots=True)
class Size:
    """The stem's width, then each stage's depth, width and heads. The first stage has the outlookers."""

    stem: int
    layers: tuple[int, ...]
    widths: tuple[int, ...]
    heads: tuple[int, ...]
    class_layers: int
    centres_patches: bool = False  # with batch normalisation, so that it learns from scratch in fewer steps


SIZES = {
    "d1": Size(64, (4, 4, 8, 2), (192, 384, 384, 384), (6, 12, 12, 12), 2),  # as published
    "small": Size(16, (1, 2), (64, 128), (2, 4), 1, centres_patches=True),  # to train on a CPU
}


def build_network(side: int, *, outputs: int = 3, with_body: bool = True, size: Size = SIZES["d1"]) -> nn.Module:
    """An untrained network from (batch, channels, side, side) to male logit, female logit and raw age.

    The channels are the face's RGB, then the body's if `with_body`. With one output, it is the raw age.
    """
    network = VOLO(
        list(size.layers),
        img_size=side,
        num_classes=outputs,
        stem_hidden_dim=size.stem,
        embed_dims=list(size.widths),
        num_heads=list(size.heads),
        post_layers=("ca",) * size.class_layers,
    )
    if with_body:
        network.patch_embed = FaceAndBodyEmbed(side // _PATCH_PIXELS, size.stem, size.widths[0])  # type: ignore[assignment]
    if size.centres_patches:
        for module in list(network.modules()):
            for name, layer in list(module.named_children()):
                if name.startswith("proj") and isinstance(layer, nn.Conv2d):
                    setattr(module, name, nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels)))
        nn.init.normal_(cast(Tensor, network.pos_embed), std=0.5)  # to be seen beside values of that size
    return network


class FaceAndBodyEmbed(nn.Module):
    """A VOLO stem for each of the two crops, fused into one grid of patches."""

    def __init__(self, grid: int, stem: int, channels: int) -> None:
        super().__init__()
        face, body = (
            PatchEmbed(stem_conv=True, stem_stride=2, patch_size=_PATCH_PIXELS, hidden_dim=stem, embed_dim=channels)
            for _ in range(2)
        )
        self.conv1, self.proj1 = cast(nn.Module, face.conv), face.proj
        self.conv2, self.proj2 = cast(nn.Module, body.conv), body.proj
        self.map = CrossAttention(grid, channels)

    def forward(self, crops: Tensor) -> Tensor:
        face, body = crops.chunk(2, dim=1)
        return cast(Tensor, self.map(self.proj1(self.conv1(face)), self.proj2(self.conv2(body))))


class CrossAttention(nn.Module):
    """The face attends to the body and the body to the face. Each is (batch, channels, grid, grid)."""

    def __init__(self, grid: int, channels: int) -> None:
        super().__init__()
        self.qkv_f = nn.Conv2d(channels, 3 * channels, 1, bias=False)
        self.qkv_p = nn.Conv2d(channels, 3 * channels, 1, bias=False)
        self.pos_embed = PosEmbedRel((grid, grid), channels, scale=channels**-0.5)
        self.norm = nn.LayerNorm([2 * channels, grid, grid])
        self.mlp = Mlp(2 * channels, 4 * channels, channels, use_conv=True)

    def forward(self, face: Tensor, body: Tensor) -> Tensor:
        face_q, face_k, face_v = self.qkv_f(face).flatten(2).mT.chunk(3, dim=2)
        body_q, body_k, body_v = self.qkv_p(body).flatten(2).mT.chunk(3, dim=2)
        both = torch.cat([self._attend(face_q, body_k, body_v), self._attend(body_q, face_k, face_v)], dim=2)
        return cast(Tensor, self.mlp(self.norm(torch.unflatten(both.mT, 2, face.shape[2:]))))

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return nn.functional.scaled_dot_product_attention(queries, keys, values, attn_mask=self.pos_embed(queries))
