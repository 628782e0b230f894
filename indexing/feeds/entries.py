"""What goes into reading a feed, what passes from a format to the normaliser, and what comes out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from recsys_plugin.domain import Problem, Product
from recsys_plugin.errors import FeedError

type Cell = str | tuple[str, ...]
"""A value as the feed writes it. A tuple comes from repeated elements, repeated columns or a JSON list."""


class Number(str):
    """The text of a JSON or spreadsheet number, in which a point is surely a decimal point."""

    __slots__ = ()

    @classmethod
    def of(cls, number: float) -> Number:
        whole = isinstance(number, float) and number.is_integer() and abs(number) < 2**53
        return cls(int(number) if whole else number)


class FeedCutOffError(FeedError):
    """A feed that ends too early. The entries before the cut have been yielded."""

    def __init__(self, sign: str) -> None:
        super().__init__(sign)

    def __str__(self) -> str:
        return f"The feed is cut off: {self.args[0]}. Export or download it again."


@dataclass(frozen=True, slots=True)
class FeedOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # our field's name -> the file's column
    image_base: str | None = None  # a URL or folder, put before relative photo paths
    encoding: str | None = None  # UTF-8 when None, or what an XML file declares


@dataclass(frozen=True, slots=True)
class Entry:
    """One variant that a feed lists."""

    line: int | None
    product: Product
    given: frozenset[str]  # the attributes of `product` that the row sets; the others hold defaults


@dataclass(frozen=True, slots=True)
class UnreadRow(Problem):
    """A row whose id is missing or in doubt. Its text may still show which product it means."""

    text: str = ""


class Record(NamedTuple):
    """A row under our field names, its values not yet read."""

    line: int | None
    fields: dict[str, Cell]
    custom: dict[str, Cell]

    def unread(self, cause: str) -> UnreadRow:
        return UnreadRow(cause, self.line, text=" ".join(part for cell in self.fields.values() for part in parts(cell)))


type Records = Iterator[Record | Problem]


@dataclass(frozen=True, slots=True)
class Reading:
    """A recognised feed."""

    format: str
    columns: Mapping[str, str]
    records: Callable[[], Records]
    fraction_read: Callable[[], float]


def parts(cell: Cell) -> tuple[str, ...]:
    """A cell's values, however many it has."""
    return (cell,) if isinstance(cell, str) else cell


def first(cell: Cell) -> str:
    """A cell's first value that is not blank."""
    return cell if isinstance(cell, str) else next((part for part in cell if part.strip()), "")
