"""`IN` for a whole batch of ids, sent as one JSON array.

With a parameter for each id, writing and parsing the statement takes longer than running it. PostgreSQL also plans for
so many that it reads whole tables.
"""

from collections.abc import Collection
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Text, literal
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


def one_of(column: ColumnElement[Any], ids: Collection[str]) -> ColumnElement[bool]:
    """For ids that a text column could hold, which a user's own words may not be."""
    return column.bool_op("IN")(_Elements(literal(orjson.dumps(list(ids)).decode(), Text)))


class _Elements(FunctionElement[str]):
    inherit_cache = True


@compiles(_Elements, "sqlite")
def _in_sqlite(elements: _Elements, compiler: SQLCompiler, **options: Any) -> str:
    return f"(SELECT value FROM json_each({compiler.process(elements.clauses, **options)}))"


@compiles(_Elements, "postgresql")
def _in_postgresql(elements: _Elements, compiler: SQLCompiler, **options: Any) -> str:
    return f"(SELECT json_array_elements_text(CAST({compiler.process(elements.clauses, **options)} AS json)))"
