"""Every variant with its audience, streamed from the database."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from recsys_plugin.audience.attributes import ATTRIBUTE_VALUES
from recsys_plugin.audience.clues import StyleRow, rows_of
from recsys_plugin.audience.sizes import bands_of
from recsys_plugin.catalog.styles import all_style_ids, read_styles
from recsys_plugin.domain import AgeBand, Evidence, Gender, MonthRange, Product
from recsys_plugin.search.block import ATTRIBUTES, Reader, read_block
from recsys_plugin.search.fields import CHOICES
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import Place


@dataclass(frozen=True, slots=True)
class Tagged:
    """One variant's document for a search engine's index."""

    id: str
    item_group_id: str
    age_band: AgeBand | None  # None where it has no audience, or nothing is known
    gender: Gender | None
    age_evidence: Evidence | None
    gender_evidence: Evidence | None
    age_probabilities: dict[str, float]  # empty where nothing is known
    gender_probabilities: dict[str, float]
    months: MonthRange | None  # of this variant's own size
    disputed: bool
    intimate: bool
    attributes: dict[str, str | None]

    def at_least(self, confidence: float) -> Tagged:
        """Without an age band or gender that is less sure than this."""
        return replace(
            self,
            age_band=self.age_band if self.age_probabilities.get(self.age_band or "", 0) >= confidence else None,
            gender=self.gender if self.gender_probabilities.get(self.gender or "", 0) >= confidence else None,
        )


def tagged_products(connection: Connection) -> Iterator[tuple[Product, Tagged]]:
    """In order of style id. A view would not do, as it joins the sizes of a style's variants."""
    reader = Reader.load(connection)
    for style_ids in all_style_ids(connection):
        segment = Segment(read_block(connection, style_ids, reader))
        rows = [row for style in read_styles(connection, style_ids) for row in rows_of(style)]
        for number, row in enumerate(rows):
            shared = _tagged(Place(segment, number, int(segment.first_variant[number])), row)
            for variant in row.variants:
                months = variant.stated.months
                stands = months and bands_of(months) & row.stated.age_bands  # an override may have overruled it
                yield variant.product, replace(shared, id=variant.product.id, months=months if stands else None)


def _tagged(place: Place, row: StyleRow) -> Tagged:
    block, product = place.segment.block, row.variants[0].product
    probabilities = [
        {str(name): round(share, 4) for name, share in zip(CHOICES[field], shares[place.row].tolist(), strict=True)}
        if evidence
        else {}
        for field, shares, evidence in zip(
            ("age_band", "gender"), (block.tags.age, block.tags.gender), place.evidence, strict=True
        )
    ]
    indexes = zip(ATTRIBUTES, block.attributes[place.row].tolist(), strict=True)
    return Tagged(
        product.id,
        product.item_group_id,
        *place.audience,
        *place.evidence,
        probabilities[0],
        probabilities[1],
        None,
        row.stated.disputed,
        bool(block.tags.intimate[place.row]),
        {name: ATTRIBUTE_VALUES[name][index] if index >= 0 else None for name, index in indexes},
    )
