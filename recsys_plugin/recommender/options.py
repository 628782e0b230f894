"""What a caller can ask for. The same names serve HTTP, the command line and Python."""

import time
from typing import Annotated, Any, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from recsys_plugin.domain import MAX_LIST_ITEMS, AgeBand, Gender, Strictness
from recsys_plugin.errors import InvalidInputError, describe_invalid
from recsys_plugin.search.conditions import Condition, Match, Operator
from recsys_plugin.search.fields import CHOICES

MAX_FILTER_ITEMS = 1000
MAX_BATCH_PRODUCTS = 100
MAX_WORDS_CHARACTERS = 500
_WORD_FILTERS = ("category", "brand", "size", "color", "garment", "pattern")

Text = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=r"^[^\x00]*$")]
Texts = Annotated[list[Text], Field(max_length=200)]
Pixel = Annotated[int, Field(ge=-(10**6), le=10**6)]
Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class AudienceOptions(BaseModel):
    """Who the items are for. What is left out comes from the viewed product or the photo, then from the shopper."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    age_band: AgeBand | None = None
    gender: Gender | None = Field(None, description="`unisex` removes no gender.")
    shopper_id: Text | None = Field(None, description="Applies that profile. An unknown shopper is no error.")
    strictness: Strictness | None = Field(None, description="How much doubt removes an item.")
    filter_gender: bool | None = Field(None, description="False shows every gender.")
    include_adult: bool = Field(False, description="Allow items flagged as sexual content, unless it is for a minor.")
    placement: Text | None = Field(None, description="Where the list is shown, such as `cart`, for rules to test.")
    at: AwareDatetime | None = Field(None, description="Preview rules and sale prices as of this moment.")

    @classmethod
    def of(cls, options: AudienceOptions | None, fields: dict[str, Any]) -> Self:
        """`options` with these fields changed."""
        if isinstance(options, cls) and not fields:
            return options
        try:
            return cls(**(options.model_dump(exclude_unset=True) if options else {}) | fields)
        except ValidationError as error:
            raise InvalidInputError(describe_invalid(error.errors())) from None

    def now(self) -> float:
        return self.at.timestamp() if self.at else time.time()


class ListOptions(AudienceOptions):
    """A filter with several values keeps items that have any of them."""

    limit: int = Field(10, ge=1, le=MAX_LIST_ITEMS)
    explain: bool = Field(False, description="Say why each item is there, and which look-alikes were removed.")
    category: Texts = Field([], description="Any level of a category path, or several: `Dresses`, `Kids > Tops`.")
    brand: Texts = []
    size: Texts = []
    color: Texts = Field([], description="The feed's colour, or the photo's where the feed gives none.")
    garment: Texts = Field([], description="As read from the photo: " + ", ".join(CHOICES["garment"]))
    pattern: Texts = Field([], description="As read from the photo: " + ", ".join(CHOICES["pattern"]))
    min_price: Price | None = Field(None, description="The sale price counts while it applies.")
    max_price: Price | None = None
    on_sale: bool | None = None
    exclude: Texts = Field([], description="Ids whose styles must not appear.")

    @model_validator(mode="before")
    @classmethod
    def _one_value_is_a_list(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return given | {name: [given[name]] for name in (*_WORD_FILTERS, "exclude") if isinstance(given.get(name), str)}

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if self.min_price is not None and self.max_price is not None and self.min_price > self.max_price:
            raise ValueError("min_price is above max_price")
        for name in ("garment", "pattern"):
            if wrong := [value for value in getattr(self, name) if value.lower() not in CHOICES[name]]:
                raise ValueError(f"{name} cannot be {wrong[0]!r}; use {', '.join(CHOICES[name])}")
        return self

    def filters(self) -> list[Condition]:
        conditions: list[Condition] = [
            Match(name, tuple(values)) for name in _WORD_FILTERS if (values := getattr(self, name))
        ]
        if self.min_price is not None:
            conditions.append(Match("price", (self.min_price,), Operator.AT_LEAST))
        if self.max_price is not None:
            conditions.append(Match("price", (self.max_price,), Operator.AT_MOST))
        if self.on_sale is not None:
            conditions.append(Match("on_sale", (self.on_sale,)))
        return conditions


class SearchOptions(ListOptions):
    q: str | None = Field(
        None,
        max_length=MAX_WORDS_CHARACTERS,
        description="They may say who it is for: `dress for a 5 year old`.",
    )


class PhotoSearchOptions(SearchOptions):
    person: int | None = Field(None, ge=0, description="Search for this one of the reply's `people`, counting from 0.")
    box: list[Pixel] | None = Field(
        None,
        description="Search this part of the upright photo: `left,top,right,bottom` in pixels.",
    )

    @field_validator("box", mode="before")
    @classmethod
    def _four_numbers(cls, given: Any) -> Any:
        """A query string gives one text with commas, and a page may give fractions of a pixel."""
        if given is None:
            return None
        text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
        try:
            left, top, right, bottom = (round(float(part)) for part in text.strip("[]() ").split(","))
        except ValueError, OverflowError:
            raise ValueError("give four numbers: left, top, right and bottom, in pixels") from None
        if left >= right or top >= bottom:
            raise ValueError("right must be past left, and bottom past top")
        return [left, top, right, bottom]

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if self.person is not None and self.box:
            raise ValueError("give a person or a box, not both")
        return self


class FilterOptions(AudienceOptions):
    product_id: Text | None = Field(None, description="The viewed product, if there is one.")
    rerank: bool = Field(False, description="Blend your order with the fit, in place of cutting doubtful items.")
    keep_unknown: bool = Field(True, description="Keep ids that are not in the catalog.")
