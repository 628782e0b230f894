"""The frozen encoder's vectors, kept on disk so that a second run on the same photos embeds nothing."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from recsys_plugin.domain import Floats
from recsys_plugin.vision.encoder import Encoder


def cached_vectors(encoder: Encoder, crops: Sequence[Image.Image], cache: Path) -> Floats:
    """One row for each crop. The key is the encoder and the pixels, so an entry never goes stale."""
    keys = [hashlib.sha256(encoder.id.encode() + crop.tobytes()).digest() for crop in crops]
    cache.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache, timeout=60)) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        known = dict(database.execute(f"SELECT * FROM vectors WHERE key IN ({','.join('?' * len(keys))})", keys))
        if new := {key: crop for key, crop in zip(keys, crops, strict=True) if key not in known}:
            fresh = dict(zip(new, (row.tobytes() for row in encoder.embed_photos(list(new.values()))), strict=True))
            with database:
                database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", fresh.items())
            known |= fresh
    return np.stack([np.frombuffer(known[key], np.float32) for key in keys])
