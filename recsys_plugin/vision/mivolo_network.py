"""MiVOLO (Kuprashevich and Tolstykh, arXiv 2307.04616) on timm's VOLO. Importing this module imports torch.

Attribute names are those of the published checkpoints.
"""

from typing import cast

import timm
import torch
from timm.layers.bottleneck_attn import PosEmbedRel
from timm.layers.mlp import Mlp
from timm.models.volo import PatchEmbed
from torch import Tensor, nn

_PATCH_PIXELS = 8
_CHANNELS = 192


def build_network(side: int, *, outputs: int = 3, with_body: bool = True) -> nn.Module:
    """An untrained network from (batch, channels, side, side) to male logit, female logit and raw age.

    The channels are the face's RGB, then the body's if `with_body`. With one output, it is the raw age.
    """
    network = timm.create_model("volo_d1_224", img_size=side, num_classes=outputs)
    if with_body:
        network.patch_embed = FaceAndBodyEmbed(side // _PATCH_PIXELS)
    return network


class FaceAndBodyEmbed(nn.Module):
    """A VOLO stem for each of the two crops, fused into one grid of patches."""

    def __init__(self, grid: int) -> None:
        super().__init__()
        face, body = (
            PatchEmbed(stem_conv=True, stem_stride=2, patch_size=_PATCH_PIXELS, embed_dim=_CHANNELS) for _ in range(2)
        )
        self.conv1, self.proj1 = cast(nn.Module, face.conv), face.proj
        self.conv2, self.proj2 = cast(nn.Module, body.conv), body.proj
        self.map = CrossAttention(grid)

    def forward(self, crops: Tensor) -> Tensor:
        face, body = crops.chunk(2, dim=1)
        return cast(Tensor, self.map(self.proj1(self.conv1(face)), self.proj2(self.conv2(body))))


class CrossAttention(nn.Module):
    """The face attends to the body and the body to the face. Each is (batch, channels, grid, grid)."""

    def __init__(self, grid: int) -> None:
        super().__init__()
        self.qkv_f = nn.Conv2d(_CHANNELS, 3 * _CHANNELS, 1, bias=False)
        self.qkv_p = nn.Conv2d(_CHANNELS, 3 * _CHANNELS, 1, bias=False)
        self.pos_embed = PosEmbedRel((grid, grid), _CHANNELS, scale=_CHANNELS**-0.5)
        self.norm = nn.LayerNorm([2 * _CHANNELS, grid, grid])
        self.mlp = Mlp(2 * _CHANNELS, 4 * _CHANNELS, _CHANNELS, use_conv=True)

    def forward(self, face: Tensor, body: Tensor) -> Tensor:
        face_q, face_k, face_v = self.qkv_f(face).flatten(2).mT.chunk(3, dim=2)
        body_q, body_k, body_v = self.qkv_p(body).flatten(2).mT.chunk(3, dim=2)
        both = torch.cat([self._attend(face_q, body_k, body_v), self._attend(body_q, face_k, face_v)], dim=2)
        return cast(Tensor, self.mlp(self.norm(torch.unflatten(both.mT, 2, face.shape[2:]))))

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return nn.functional.scaled_dot_product_attention(queries, keys, values, attn_mask=self.pos_embed(queries))
