"""The tags as a supplemental feed for Google Merchant Center."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TextIO
from xml.sax.saxutils import escape

from recsys_plugin.domain import AgeBand, Evidence, Product
from recsys_plugin.export.files import is_formula, write_table
from recsys_plugin.export.tags import Tagged

DEFAULT_CONFIDENCE = 0.9

_BANDS = {
    "newborn": (AgeBand.BABY,),
    "infant": (AgeBand.BABY,),
    "toddler": (AgeBand.BABY, AgeBand.CHILD),
    "kids": (AgeBand.CHILD,),
    "adult": (AgeBand.TEEN, AgeBand.ADULT),
}
_UNDER_MONTHS = (("newborn", 3), ("infant", 12), ("toddler", 60))
_NOT_XML = re.compile("[^\t\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class GoogleRow(NamedTuple):
    id: str
    age_group: str
    gender: str


@dataclass(slots=True)
class Written:
    rows: int = 0
    left_out: int = 0  # nothing about them is sure enough, or their age is disputed
    unsafe_ids: list[str] = field(default_factory=list)  # the format cannot hold these as they are


def google_row(product: Product, tagged: Tagged, min_confidence: float = DEFAULT_CONFIDENCE) -> GoogleRow | None:
    """None when nothing is sure enough. A disputed product waits for a merchandiser."""
    row = GoogleRow(
        product.id, _age_group(product, tagged, min_confidence), tagged.at_least(min_confidence).gender or ""
    )
    return row if (row.age_group or row.gender) and not tagged.disputed else None


def _age_group(product: Product, tagged: Tagged, min_confidence: float) -> str:
    def is_sure(value: str) -> bool:
        chance = round(sum(tagged.age_probabilities.get(band, 0) for band in _BANDS[value]), 3)
        return chance >= min_confidence and tagged.age_band in _BANDS[value]

    own = product.age_group.strip().lower()
    if own in _BANDS and tagged.age_band in _BANDS[own]:
        return own
    if is_sure("adult"):
        return "adult"
    if tagged.months and tagged.age_band in _BANDS["toddler"]:
        return next((value for value, end in _UNDER_MONTHS if sum(tagged.months) / 2 < end), "kids")
    if own and tagged.age_evidence is Evidence.FEED and tagged.age_probabilities[AgeBand.BABY]:
        return ""  # the shop's own word for a newborn or a toddler says more than our bands can
    return next(filter(is_sure, ("infant", "kids")), "")


def write_google_feed(
    file: TextIO, products: Iterable[tuple[Product, Tagged]], kind: str, min_confidence: float = DEFAULT_CONFIDENCE
) -> Written:
    """`kind` is csv, tsv or xml. Google matches ids exactly, so one that would need altering is left out."""
    written = Written()
    is_unsafe = _NOT_XML.search if kind == "xml" else is_formula

    def rows() -> Iterator[GoogleRow]:
        for product, tagged in products:
            if (row := google_row(product, tagged, min_confidence)) is None:
                written.left_out += 1
            elif is_unsafe(row.id):
                written.unsafe_ids.append(row.id)
            else:
                written.rows += 1
                yield row

    if kind == "xml":
        _write_xml(file, rows())
    else:
        write_table(file, GoogleRow._fields, rows(), "\t" if kind == "tsv" else ",")
    return written


def _write_xml(file: TextIO, rows: Iterable[GoogleRow]) -> None:
    file.write(
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0">\n<channel>\n'
        "<title>Audience tags</title>\n<description>Age groups and genders from recsys-plugin</description>\n"
    )
    for row in rows:
        values = "".join(f"<g:{name}>{escape(value)}</g:{name}>" for name, value in row._asdict().items() if value)
        file.write(f"<item>{values}</item>\n")
    file.write("</channel>\n</rss>\n")
