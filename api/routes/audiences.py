"""Overrides: a merchandiser's word on who a style is for."""

from dataclasses import dataclass
from typing import Literal, Self

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator

from api.services import Browser, Merchandiser, Shop, json_reply
from recsys_plugin.catalog.overrides import Override, override_history, set_overrides
from recsys_plugin.catalog.styles import style_id_of, style_ids_of
from recsys_plugin.domain import AgeBand, Gender
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.recommender.options import Text

MAX_OVERRIDES = 10_000

router = APIRouter(tags=["Audiences"])


class Label(BaseModel):
    """A part that is left out is settled by the other evidence."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    age_band: AgeBand | Literal["all_ages"] | None = Field(None, examples=["child"])
    gender: Gender | None = Field(None, examples=["female"])


class OneLabel(Label):
    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.age_band is None and self.gender is None:
            raise ValueError("give age_band, gender or both; DELETE lifts an override")
        return self


class ProductLabel(Label):
    id: Text


class Labels(BaseModel):
    model_config = ConfigDict(extra="forbid")

    overrides: list[ProductLabel] = Field(max_length=MAX_OVERRIDES, description="One with neither part lifts it.")


@dataclass(frozen=True, slots=True)
class Saved:
    overrides: list[Override]
    unknown: list[str]


@router.put("/products/{product_id:id}/audience", response_model=Override)
def set_audience(product_id: str, label: OneLabel, key: Merchandiser, shop: Shop) -> Response:
    """Say who a product is for. This covers its whole style, is final, and survives every feed."""
    with shop.bench.database.write() as connection:
        labels = {style_id_of(connection, product_id): (label.age_band, label.gender)}
        return json_reply(set_overrides(connection, labels, key.name)[0])


@router.delete("/products/{product_id:id}/audience", status_code=204)
def lift_override(product_id: str, key: Merchandiser, shop: Shop) -> None:
    """Go back to the feed and the photos."""
    with shop.bench.database.write() as connection:
        set_overrides(connection, {style_id_of(connection, product_id): (None, None)}, key.name)


@router.get("/products/{product_id:id}/audience/history", response_model=dict[str, list[Override]])
def get_override_history(product_id: str, _: Browser, shop: Shop) -> Response:
    """Every override of the style, newest first."""
    with shop.bench.database.read() as connection:
        return json_reply({"history": override_history(connection, style_id_of(connection, product_id))})


@router.post("/overrides", response_model=Saved)
def set_audiences(body: Labels, key: Merchandiser, shop: Shop) -> Response:
    """Override many products at once. Unknown ids are listed, and the rest are saved."""
    with shop.bench.database.write() as connection:
        styles = style_ids_of(connection, [label.id for label in body.overrides])
        labels: dict[str, tuple[AgeBand | Literal["all_ages"] | None, Gender | None]] = {}
        for label in body.overrides:
            said = (label.age_band, label.gender)
            if label.id in styles and labels.setdefault(styles[label.id], said) != said:
                raise InvalidInputError(
                    f"{label.id!r} contradicts an earlier entry for its style, {styles[label.id]!r}."
                )
        unknown = [label.id for label in body.overrides if label.id not in styles]
        return json_reply(Saved(set_overrides(connection, labels, key.name), unknown))
