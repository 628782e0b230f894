"""The texts in `prompts.toml` and their vectors, which are stored so that reading a photo's vector needs no model."""

import hashlib
import io
import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from recsys_plugin.domain import Floats

if TYPE_CHECKING:
    from recsys_plugin.vision.encoder import Encoder


@cache
def _groups() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("prompts.toml").read_text(encoding="utf-8"))


def attribute_words(attribute: str) -> dict[str, list[str]]:
    """Each value of an attribute with the ways to say it, in the order of the attribute's vectors."""
    return dict(_groups()[attribute]["values"])


@cache
def prompt_texts() -> dict[str, list[list[str]]]:
    """Every group's prompts, by word and then by template."""
    return {
        name: [[template.format(word) for template in group["templates"]] for word in _words(group)]
        for name, group in _groups().items()
    }


def _words(group: dict[str, Any]) -> list[str]:
    return group.get("words") or [word for words in group["values"].values() for word in words]


def prompts_digest() -> str:
    """Changes whenever the prompts do. Stored vectors with another digest must be embedded again."""
    return hashlib.sha256(json.dumps(_groups()).encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class PromptVectors:
    """One encoder's unit vectors for the prompts: for each group, an array (words, templates, vector length)."""

    digest: str
    groups: Mapping[str, Floats]

    @classmethod
    def embed(cls, encoder: Encoder) -> Self:
        groups = prompt_texts()
        texts = sorted({text for group in groups.values() for row in group for text in row})
        vectors = dict(zip(texts, encoder.embed_texts(texts), strict=True))
        return cls(
            prompts_digest(),
            {name: np.array([[vectors[text] for text in row] for row in group]) for name, group in groups.items()},
        )

    @property
    def vector_length(self) -> int:
        return int(next(iter(self.groups.values())).shape[-1])

    def to_bytes(self) -> bytes:
        return pack({"digest": np.array(self.digest), **self.groups})

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        arrays = unpack(stored)
        return cls(str(arrays.pop("digest")), arrays)


def pack(arrays: Mapping[str, Any]) -> bytes:
    """Named arrays as an `.npz` file's bytes."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(stored: bytes) -> dict[str, Any]:
    """The arrays that `pack` was given."""
    with np.load(io.BytesIO(stored)) as arrays:
        return dict(arrays)
