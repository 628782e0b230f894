"""Domain objects as the compact JSON that the tables hold."""

from collections.abc import Mapping
from dataclasses import fields
from functools import lru_cache
from operator import attrgetter
from typing import Any

import orjson

from recsys_plugin.domain import AgeBand, Evidence, Gender, Person, Product, Sighting, Stated

_PRODUCT_FIELDS = tuple(column.name for column in fields(Product))
_values_of = attrgetter(*_PRODUCT_FIELDS)
_DEFAULTS = _values_of(Product("", ""))
_FIELD_REVISIONS = "field_revisions"


def dump_product(product: Product) -> bytes:
    """Leaves defaults out, so that a new field changes no stored row's hash."""
    pairs = zip(_PRODUCT_FIELDS, _values_of(product), _DEFAULTS, strict=True)
    return orjson.dumps({name: value for name, value, default in pairs if value != default}, None, orjson.OPT_SORT_KEYS)


def load_product(record: bytes) -> Product:
    values = orjson.loads(record)
    values.pop(_FIELD_REVISIONS, None)
    return Product(**_with_tuples(values))


def with_field_revisions(record: bytes, revisions: Mapping[str, int]) -> bytes:
    return orjson.dumps({**orjson.loads(record), _FIELD_REVISIONS: revisions}) if revisions else record


def load_field_revisions(record: bytes) -> dict[str, int]:
    return dict(orjson.loads(record).get(_FIELD_REVISIONS, {}))


@lru_cache(maxsize=4096)
def dump_stated(stated: Stated) -> bytes:
    return orjson.dumps(stated, default=sorted)


@lru_cache(maxsize=4096)
def load_stated(record: bytes) -> Stated:
    values = orjson.loads(record)
    readers = {
        "age_bands": lambda bands: frozenset(map(AgeBand, bands)),
        "age_evidence": Evidence,
        "gender": Gender,
        "gender_evidence": Evidence,
        "months": tuple,
        "cues": tuple,
    }
    return Stated(**values | {name: read(values[name]) for name, read in readers.items() if values[name] is not None})


def dump_sighting(sighting: Sighting) -> bytes:
    return orjson.dumps(sighting, option=orjson.OPT_SERIALIZE_NUMPY)


def load_sighting(record: bytes) -> Sighting:
    values = _with_tuples(orjson.loads(record))
    values["people"] = tuple(Person(**_with_tuples(person)) for person in values["people"])
    return Sighting(**values)


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if type(value) is list else value for name, value in values.items()}
