"""The default CLIP on a CPU, as ONNX Runtime graphs built straight from its weights. It needs no torch.

The photo tower multiplies in 8-bit integers. Each token has a scale of its own, and each photo a call of its own,
so a vector never depends on the photos around it. The text tower stays in float32.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from safetensors import safe_open

from recsys_plugin.domain import Floats
from recsys_plugin.vision.clip_files import DEFAULT_PIXELS, DEFAULT_TOKENIZER, DEFAULT_WEIGHTS
from recsys_plugin.vision.device import photo_threads
from recsys_plugin.vision.lazy import Lazy
from recsys_plugin.vision.squares import to_square
from recsys_plugin.vision.weights import fetch

_LAYERS = 12
_HEAD_WIDTH = 64
_PATCH_PIXELS = 32
_CONTEXT_TOKENS = 77
_TEXTS_TOGETHER = 16
_INLINE_BYTES = 1024
_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
_STD = np.array([0.26862954, 0.26130258, 0.27577711], np.float32)
_HADAMARD = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32) / np.float32(2**0.5)] * 5)  # (32, 32), a rotation


class OnnxClip:
    pixels = DEFAULT_PIXELS

    def __init__(self) -> None:
        weights = Lazy(lambda: fetch(DEFAULT_WEIGHTS))
        self._photo_tower = Lazy(lambda: _photo_tower(safe_open(weights.get(), "numpy").get_tensor))
        self._text_tower = Lazy(lambda: _text_tower(safe_open(weights.get(), "numpy").get_tensor))
        self._tokenizer = Lazy(_load_tokenizer)

    def encode_photos(self, photos: Sequence[Image.Image]) -> Floats:
        tower, grid = self._photo_tower.get(), self.pixels // _PATCH_PIXELS

        def encode(photo: Image.Image) -> Floats:
            squares = np.asarray(to_square(photo, self.pixels)).reshape(grid, _PATCH_PIXELS, grid, -1)
            return tower({"patches": squares.swapaxes(1, 2).reshape(1, grid * grid, -1)})

        return np.concatenate(list(photo_threads().map(encode, photos)))

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        tower, tokenizer = self._text_tower.get(), self._tokenizer.get()

        def encode(start: int) -> Floats:
            rows = [tokenizer.encode(text).ids for text in texts[start : start + _TEXTS_TOGETHER]]
            # The tower is causal, so what follows a text's last token cannot change its vector.
            tokens = np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows], np.int64)
            ends = np.array([[len(row) - 1] for row in rows], np.int64)
            return tower({"tokens": tokens, "positions": np.arange(tokens.shape[1]), "ends": ends})

        return np.concatenate(list(photo_threads().map(encode, range(0, len(texts), _TEXTS_TOGETHER))))


def _load_tokenizer() -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(fetch(DEFAULT_TOKENIZER)))
    tokenizer.enable_truncation(_CONTEXT_TOKENS)
    tokenizer.encode_special_tokens = True  # a shopper's "<|endoftext|>" is text
    return tokenizer


Tower = Callable[[dict[str, NDArray[Any]]], Floats]


class _Graph:
    """Each method adds nodes, and gives the name of their output."""

    def __init__(self, weight: Callable[[str], Floats]) -> None:
        self.weight = weight
        self._nodes: list[Any] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        domain, _, kind = kind.rpartition(":")
        self._nodes.append(helper.make_node(kind, names, [f"n{len(self._nodes)}"], domain=domain, **attributes))
        return f"n{len(self._nodes) - 1}"

    def _constant(self, value: Any) -> str:
        self._constants[name := f"c{len(self._constants)}"] = np.require(value, requirements="C")
        return name

    def norm(self, x: str, name: str) -> str:
        return self.op(
            "LayerNormalization", x, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"), epsilon=1e-5
        )

    def linear(self, x: str, prefix: str, *, integers: bool, signed: bool = True, spiky: bool = False) -> str:
        weights, bias = self.weight(f"{prefix}weight"), self.weight(f"{prefix}bias")
        if not integers:
            return self.op("Add", self.op("MatMul", x, weights.T), bias)
        if spiky:  # a few huge channels would take all the levels; turning both sides alike spreads them out
            width = weights.shape[1]
            weights = (weights.reshape(-1, len(_HADAMARD)) @ _HADAMARD).reshape(-1, width)
            x = self.op("MatMul", self.op("Reshape", x, [-1, len(_HADAMARD)]), _HADAMARD)
            x = self.op("Reshape", x, [1, -1, width])
        scales = np.abs(weights).max(axis=1) / np.float32(_largest_weight())
        rounded = np.rint(weights / scales[:, None]).astype(np.int8).T
        # After the activation nothing is much below zero, so the runtime's own range spends its levels better.
        largest = self.op("Max", self.op("ReduceMax", self.op("Abs", x) if signed else x, [-1]), np.float32(1))
        scaled = self.op("Div", x, largest)
        if signed:
            step, zero = np.float32(1 / 127), np.uint8(128)
            levels = self.op("QuantizeLinear", scaled, step, zero)
            product = self.op("com.microsoft:MatMulIntegerToFloat", levels, rounded, step, scales, zero)
        else:
            product = self.op("com.microsoft:DynamicQuantizeMatMul", scaled, rounded, scales)
        return self.op("Add", self.op("Mul", product, largest), bias)

    def attention(self, x: str, block: str, *, integers: bool, causal: bool) -> str:
        width = len(self.weight(f"{block}.ln_1.weight"))
        joined = self.linear(self.norm(x, f"{block}.ln_1"), f"{block}.attn.in_proj_", integers=integers, spiky=True)
        parts = [self.op("Slice", joined, [start], [start + width], [2]) for start in (0, width, 2 * width)]
        return self.op(
            "com.microsoft:MultiHeadAttention", *parts, num_heads=width // _HEAD_WIDTH, unidirectional=int(causal)
        )

    def rest_of_block(self, x: str, attended: str, block: str, *, integers: bool) -> str:
        x = self.op("Add", x, self.linear(attended, f"{block}.attn.out_proj.", integers=integers))
        wide = self.linear(self.norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc.", integers=integers, spiky=True)
        wide = self.op("com.microsoft:QuickGelu", wide, alpha=1.702)
        return self.op("Add", x, self.linear(wide, f"{block}.mlp.c_proj.", integers=integers, signed=False))

    def tower(self, inputs: dict[str, int], output: str) -> Tower:
        """One thread for each call: parallel calls use the cores better than one call spread over them."""
        large = {name: value for name, value in self._constants.items() if value.nbytes > _INLINE_BYTES}
        graph = helper.make_graph(
            self._nodes,
            "clip",
            [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            [
                (_outline if name in large else numpy_helper.from_array)(value, name)
                for name, value in self._constants.items()
            ],
        )
        versions = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        return _session(model.SerializeToString(), large)


def _outline(value: NDArray[Any], name: str) -> TensorProto:
    """Stands for an array that the session is handed directly. Within the model, it would be copied several times."""
    kind = helper.np_dtype_to_tensor_dtype(value.dtype)
    tensor = TensorProto(name=name, dims=value.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=name)
    return tensor


def _session(model: bytes, arrays: dict[str, NDArray[Any]]) -> Tower:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays.values()]
    options.add_external_initializers(list(arrays), values)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda inputs: np.asarray(session.run(None, inputs)[0])


@cache
def _largest_weight() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits, which leaves weights only seven. So try the worst case."""
    graph = _Graph(lambda name: np.empty(0, np.float32))
    product = graph.op("MatMulInteger", "levels", np.full((64, 64), 127, np.int8))
    multiply = graph.tower({"levels": TensorProto.UINT8}, graph.op("Cast", product, to=TensorProto.FLOAT))
    return 127 if (multiply({"levels": np.full((8, 64), 255, np.uint8)}) == 64 * 255 * 127).all() else 63


def _photo_tower(weight: Callable[[str], Floats]) -> Tower:
    """From (1, patches, pixels of a patch × RGB) bytes to (1, 512)."""
    graph = _Graph(lambda name: weight(f"visual.{name}"))
    kernel = graph.weight("conv1.weight").transpose(2, 3, 1, 0).reshape(_PATCH_PIXELS**2 * 3, -1)
    mean, std = (np.tile(255 * values, _PATCH_PIXELS**2) for values in (_MEAN, _STD))
    x = graph.op("Sub", graph.op("Cast", "patches", to=TensorProto.FLOAT), mean)
    x = graph.op(
        "Concat", graph.weight("class_embedding")[None, None], graph.op("MatMul", x, kernel / std[:, None]), axis=1
    )
    x = graph.norm(graph.op("Add", x, graph.weight("positional_embedding")), "ln_pre")
    for layer in range(_LAYERS):
        block, integers = f"transformer.resblocks.{layer}", layer > 0  # rounding costs most in the first layer
        attended = graph.attention(x, block, integers=integers, causal=False)
        if layer == _LAYERS - 1:  # only the class token is read
            x, attended = (graph.op("Slice", tokens, [0], [1], [1]) for tokens in (x, attended))
        x = graph.rest_of_block(x, attended, block, integers=integers)
    vector = graph.op("MatMul", graph.op("Flatten", graph.norm(x, "ln_post")), graph.weight("proj"))
    return graph.tower({"patches": TensorProto.UINT8}, vector)


def _text_tower(weight: Callable[[str], Floats]) -> Tower:
    """From (n, length) tokens, and each text's last position, to (n, 512)."""
    graph = _Graph(weight)
    x = graph.op("Gather", weight("token_embedding.weight"), "tokens")
    x = graph.op("Add", x, graph.op("Gather", weight("positional_embedding"), "positions"))
    for layer in range(_LAYERS):
        block = f"transformer.resblocks.{layer}"
        x = graph.rest_of_block(x, graph.attention(x, block, integers=False, causal=True), block, integers=False)
    vector = graph.op(
        "MatMul", graph.norm(graph.op("GatherND", x, "ends", batch_dims=1), "ln_final"), weight("text_projection")
    )
    return graph.tower(dict.fromkeys(("tokens", "positions", "ends"), TensorProto.INT64), vector)
