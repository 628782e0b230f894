"""A view's base on disk. It is memory-mapped, so the processes on one machine share a single copy."""

import logging
import shutil
import zlib
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import orjson
import pyarrow as pa
from filelock import FileLock
from numpy.typing import NDArray

from recsys_plugin.audience.clues import Clues
from recsys_plugin.audience.tags import Tags
from recsys_plugin.catalog.changes import ShopState
from recsys_plugin.search.block import Block, Offers, Rows
from recsys_plugin.search.index import AudienceIndex, Layout
from recsys_plugin.search.segment import Segment
from recsys_plugin.settings import Settings

log = logging.getLogger(__name__)

FORMAT = 2
"""Raise this when the files, or the way that tags are computed, change. Older bases are then rebuilt."""


@dataclass(frozen=True, slots=True)
class SavedBase:
    folder: Path
    format: int
    catalog_id: str
    encoder_id: int | None
    head_id: int | None
    sequence: int
    checksums: dict[str, int]


class BaseFolder:
    """Holds the newest base. It is only ever a cache of the database: anything wrong with it is rebuilt."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.home / "index"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.lock = FileLock(self._folder / "building.lock")
        self.turn = FileLock(self._folder / "turn.lock")  # so that only one of a server's processes starts a builder

    def newest(self, state: ShopState, encoder_id: int | None) -> SavedBase | None:
        """The newest base that this database's change log continues."""
        for manifest in sorted(self._folder.glob("base-*/manifest.json"), reverse=True):
            try:
                saved = SavedBase(manifest.parent, **orjson.loads(manifest.read_bytes()))
            except OSError, ValueError, TypeError:
                continue
            is_ours = (saved.format, saved.catalog_id, saved.encoder_id) == (FORMAT, state.catalog_id, encoder_id)
            if is_ours and state.log_continues_from(saved.sequence):
                return saved
        return None

    def open(self, saved: SavedBase) -> Segment | None:
        """None if it is damaged, or has just been replaced."""
        try:
            if all(_checksum(saved.folder / name) == checksum for name, checksum in saved.checksums.items()):
                return _read(saved.folder)
        except OSError, RuntimeError:
            pass
        log.warning("The saved index in %s cannot be used, so it is rebuilt from the database.", saved.folder)
        return None

    def save(
        self, base: Segment, catalog_id: str, encoder_id: int | None, head_id: int | None, sequence: int
    ) -> Segment:
        """Replace the saved base, and give it back memory-mapped. Call it with `lock` held."""
        draft, folder = self._folder / "draft", self._folder / f"base-{sequence:015d}"
        try:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            _write(base, draft)
            manifest = {"format": FORMAT, "catalog_id": catalog_id, "encoder_id": encoder_id, "head_id": head_id}
            checksums = {path.name: _checksum(path) for path in draft.iterdir()}
            (draft / "manifest.json").write_bytes(
                orjson.dumps({**manifest, "sequence": sequence, "checksums": checksums})
            )
            for old in self._folder.glob("base-*"):  # processes that have mapped its files keep them
                shutil.rmtree(old, ignore_errors=True)
            draft.rename(folder)
        except (OSError, RuntimeError) as error:
            shutil.rmtree(draft, ignore_errors=True)
            log.warning("The index could not be saved, so it is served from memory: %s", error)
            return base
        return _read(folder)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, 2**20), b""):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def _write(base: Segment, folder: Path) -> None:
    block = base.block
    arrays: dict[str, NDArray[Any]] = {"attributes": block.attributes, "vectors": block.vectors}
    for columns in (block.rows, block.clues, block.tags, block.offers):
        arrays |= {f"{type(columns).__name__}.{name}": array for name, array in columns.arrays().items()}
    if base.index:
        arrays |= {f"Layout.{name}": array for name, array in vars(base.index.layout).items()}
        faiss.write_index(base.index.codes, str(folder / "codes.faiss"))
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    with pa.ipc.new_file(str(folder / "texts.arrow"), block.texts.schema) as file:
        file.write_table(block.texts.combine_chunks())


def _read(folder: Path) -> Segment:
    def array(name: str) -> NDArray[Any]:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    def columns[C: (Rows, Clues, Tags, Offers, Layout)](kind: type[C]) -> C:
        return kind(*(array(f"{kind.__name__}.{column.name}") for column in fields(kind)))

    # Arrow's own mapping would hold the GIL while it closes, and closing a replaced base waits for the disk.
    texts = pa.ipc.open_file(pa.py_buffer(np.memmap(folder / "texts.arrow", mode="r"))).read_all()
    block = Block(
        columns(Rows), columns(Clues), columns(Tags), array("attributes"), array("vectors"), columns(Offers), texts
    )
    if not (folder / "codes.faiss").exists():
        return Segment(block)
    return Segment(block, AudienceIndex(columns(Layout), faiss.read_index(str(folder / "codes.faiss"))))
