"""The one data loader. Crops are cut once, and framed anew each time that they are trained on."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from recsys_plugin.domain import Floats, Gender
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.training.examples import Example, ReadFile
from recsys_plugin.training.features import cached_vectors
from recsys_plugin.training.progress import Watcher
from recsys_plugin.vision.encoder import Encoder
from recsys_plugin.vision.framing import Framing, kept_pixels
from recsys_plugin.vision.photos import decode_photo
from recsys_plugin.vision.trained import Description

_EMBEDDED_TOGETHER = 32

# The least and the most of a crop's side that training looks at. A face with no box of its own may be any size.
_BOXED_SHARES = (0.7, 1.1)
_UNBOXED_SHARES = (0.55, 1.15)


class Batch(NamedTuple):
    """One row for each example. A label that is not known is NaN."""

    inputs: Tensor
    least_years: Tensor
    most_years: Tensor
    apparent_years: Tensor
    female: Tensor  # 1 or 0

    @property
    def middle_years(self) -> Tensor:
        return (self.least_years + self.most_years) / 2

    def to(self, device: torch.device) -> Batch:
        return Batch(*(tensor.to(device) for tensor in self))


class Inputs(Protocol):
    def framed(self, row: int, framing: Framing) -> Floats:
        """An example's input, as the finished model would see it."""

    def augmented(self, row: int, chance: np.random.Generator) -> Floats:
        """An example's input, cropped and flipped at random."""


@dataclass(frozen=True, slots=True)
class Data:
    """Examples with their inputs, for one description of a network."""

    examples: Sequence[Example]
    inputs: Inputs
    has_face: Sequence[bool]

    def labels(self, rows: Sequence[int]) -> Batch:
        """A batch without inputs."""
        return Batch(torch.empty(0), *torch.tensor([_labels(self.examples[row]) for row in rows]).float().unbind(dim=1))

    def framed(self, framing: Framing, batch_size: int) -> Iterator[Batch]:
        """Every example, in order."""
        for start in range(0, len(self.examples), batch_size):
            rows = range(start, min(start + batch_size, len(self.examples)))
            yield self._batch(rows, [self.inputs.framed(row, framing) for row in rows])

    def augmented(self, rows: Sequence[int], chance: np.random.Generator) -> Batch:
        return self._batch(rows, [self.inputs.augmented(row, chance) for row in rows])

    def _batch(self, rows: Sequence[int], inputs: list[Floats]) -> Batch:
        return self.labels(rows)._replace(inputs=torch.from_numpy(np.stack(inputs)))


class Shuffled(torch.utils.data.Dataset[Batch]):
    """One epoch's batches, of nearly equal size. They depend only on the seed, so a resumed run sees the same."""

    def __init__(self, data: Data, batch_size: int, seed: Sequence[int]) -> None:
        self._data, self._seed = data, seed
        order = np.random.default_rng(seed).permutation(len(data.examples))
        self._rows = np.array_split(order, max(1, len(order) // batch_size))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, number: int) -> Batch:
        return self._data.augmented(self._rows[number].tolist(), np.random.default_rng([*self._seed, number + 1]))


@dataclass(frozen=True, slots=True)
class Loader:
    read: ReadFile
    encoder: Encoder
    crops: int | None
    folder: Path  # for the crops while a run lasts, and the frozen encoder's vectors
    watcher: Watcher

    def load(self, examples: Sequence[Example], description: Description) -> Data:
        """Leaves out those of whom the network would see nothing."""
        store = _Vectors(self, description) if description.encoder else _Squares(self, description)
        kept, has_face = [], []
        for done, example in enumerate(examples, 1):
            photo = decode_photo(self.read(example.known.photo))
            squares = description.squares(photo, example.known.place, example.others)
            if any(squares):
                store.add(squares, example)
                kept.append(example)
                has_face.append(squares[0] is not None)
            self.watcher.advanced("Embedding photos" if description.encoder else "Cutting crops", done, len(examples))
        if not kept:
            raise InvalidInputError("No crop could be cut. A body's box must be at least 50 pixels wide and high.")
        store.flush()
        return Data(kept, store, has_face)


class _Squares:
    """Pixels in a file without a name, so that they need not fit in memory and nothing outlives the run."""

    def __init__(self, loader: Loader, description: Description) -> None:
        self._description = description
        side = kept_pixels(description.side)
        self._shape = (side, side, 3)
        self._file = tempfile.TemporaryFile(dir=loader.folder)  # noqa: SIM115
        self._places: list[list[int | None]] = []
        self._shares: list[tuple[float, float]] = []
        self._count = 0

    def add(self, squares: Sequence[Image.Image | None], example: Example) -> None:
        places: list[int | None] = []
        for square in squares:
            places.append(self._count if square else None)
            if square:
                self._file.write(square.tobytes())
                self._count += 1
        self._places.append(places)
        self._shares.append(_BOXED_SHARES if example.known.place.box else _UNBOXED_SHARES)

    def flush(self) -> None:
        with self._file:
            self._pixels = np.memmap(self._file, np.uint8, "r", shape=(self._count, *self._shape))

    def framed(self, row: int, framing: Framing) -> Floats:
        squares = [None if at is None else Image.fromarray(self._pixels[at]) for at in self._places[row]]
        return self._description.framed(squares, framing)

    def augmented(self, row: int, chance: np.random.Generator) -> Floats:
        share = float(np.exp(chance.uniform(*np.log(self._shares[row]))))
        across, down = chance.uniform(0.3, 0.7, 2).tolist()
        return self.framed(row, Framing(share, bool(chance.integers(2)), across, down))


class _Vectors:
    """The frozen encoder is too slow to run in every epoch, so each example has a few fixed framings."""

    def __init__(self, loader: Loader, description: Description) -> None:
        self._loader, self._side = loader, description.side
        self._framings = description.framings(loader.crops)
        self._waiting: list[Image.Image] = []
        self._vectors: list[Floats] = []

    def add(self, squares: Sequence[Image.Image | None], example: Example) -> None:
        self._waiting += [framing.of(face, self._side) for face in squares if face for framing in self._framings]
        if len(self._waiting) >= _EMBEDDED_TOGETHER:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            vectors = cached_vectors(self._loader.encoder, self._waiting, self._loader.folder / "training-vectors.db")
            self._vectors += list(vectors.reshape(-1, len(self._framings), vectors.shape[1]))
            self._waiting = []

    def framed(self, row: int, framing: Framing) -> Floats:
        return np.asarray(self._vectors[row][self._framings.index(framing)])

    def augmented(self, row: int, chance: np.random.Generator) -> Floats:
        return self.framed(row, self._framings[chance.integers(len(self._framings))])


def _labels(example: Example) -> tuple[float, ...]:
    apparent, gender = example.known.apparent_years, example.known.gender
    return *example.years, np.nan if apparent is None else apparent, gender is Gender.FEMALE if gender else np.nan
