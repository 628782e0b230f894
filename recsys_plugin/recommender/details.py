"""One product as it is stored now, with its audience and the evidence for it."""

from dataclasses import dataclass

from sqlalchemy import Connection

from recsys_plugin.audience.attributes import ATTRIBUTE_VALUES
from recsys_plugin.audience.clues import rows_of
from recsys_plugin.audience.tags import ANYONE
from recsys_plugin.catalog.overrides import Override
from recsys_plugin.catalog.styles import PhotoState, read_photo_states, read_styles, style_id_of
from recsys_plugin.domain import AGE_BANDS, GENDERS, AgeBand, Evidence, Gender, MonthRange, Product, Sighting
from recsys_plugin.search.block import ATTRIBUTES, Reader, read_block
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import Place


@dataclass(frozen=True, slots=True)
class ProductAudience:
    """`age_band` and `gender` are None where the product has no audience, or nothing is known yet."""

    age_band: AgeBand | None
    gender: Gender | None
    age_evidence: Evidence | None
    gender_evidence: Evidence | None
    age_probabilities: dict[str, float]  # with `all_ages` for no audience
    gender_probabilities: dict[str, float]
    months: MonthRange | None
    disputed: bool
    intimate: bool
    cues: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Details:
    product: Product
    variant_ids: list[str]  # all of its style's
    indexed: bool
    audience: ProductAudience
    attributes: dict[str, str | None]
    override: Override | None
    photos: list[PhotoState]
    sightings: list[Sighting]


def read_details(connection: Connection, id_: str, reader: Reader | None) -> Details:
    """From the database and not the view, so that a caller sees its own write at once."""
    style_id = style_id_of(connection, id_)
    (style,) = read_styles(connection, [style_id])
    rows = list(rows_of(style))
    owners = [(number, variant.product) for number, row in enumerate(rows) for variant in row.variants]
    variant = next((position for position, (_, product) in enumerate(owners) if product.id == id_), 0)
    number, product = owners[variant]
    block = read_block(connection, [style_id], reader)
    place, stated = Place(Segment(block), number, variant), rows[number].stated
    age, gender = block.tags.age[number].tolist(), block.tags.gender[number].tolist()
    audience = ProductAudience(
        *place.audience,
        *place.evidence,
        {str(name): round(share, 4) for name, share in zip((*AGE_BANDS, "all_ages"), age[: ANYONE + 1], strict=True)},
        {str(name): round(share, 4) for name, share in zip(GENDERS, gender, strict=True)},
        stated.months,
        stated.disputed,
        bool(block.tags.intimate[number]),
        stated.cues,
    )
    indexes = zip(ATTRIBUTES, block.attributes[number].tolist(), strict=True)
    return Details(
        product,
        [each.product.id for each in style.variants],
        bool(block.clues.has_vector[number]),
        audience,
        {name: ATTRIBUTE_VALUES[name][index] if index >= 0 else None for name, index in indexes},
        style.override,
        read_photo_states(connection, product.id),
        list(rows[number].sightings),
    )
