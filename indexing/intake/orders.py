"""What a feed's sender asks for. A job that waits for a worker stores it."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from indexing.feeds import FeedOptions
from recsys_plugin.errors import InvalidInputError, describe_invalid

DEFAULT_SOURCE = "main"

SourceName = Annotated[str, StringConstraints(pattern=r"^[\w][\w .-]{0,63}$")]


class Delivery(BaseModel):
    """What to do with some products, however they come."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    source: SourceName = Field(DEFAULT_SOURCE, description="The feed's name, whatever its file is called.")
    replace: bool = Field(False, description="Retire the source's products that this feed no longer lists.")
    force: bool = Field(False, description="Replace even if the feed is cut off or would retire over a third.")
    refresh: bool = Field(False, description="Ask the photo servers whether known photos have changed.")


class Order(Delivery):
    """With how to read their file."""

    columns: dict[str, str] = Field({}, description="The file's column for each of our fields.")
    image_base: str | None = Field(None, description="What to put before relative photo paths.")
    encoding: str | None = Field(None, description="The file's encoding, if it is not UTF-8.")

    @classmethod
    def of(cls, **fields: Any) -> Self:
        try:
            return cls(**fields)
        except ValidationError as error:
            raise InvalidInputError(describe_invalid(error.errors())) from None

    @property
    def feed_options(self) -> FeedOptions:
        return FeedOptions(self.columns, self.image_base, self.encoding)


def parse_column_map(pairs: list[str]) -> dict[str, str]:
    """`["id=SKU", "image_link=Photo"]` as a mapping."""
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise InvalidInputError(f"Map a column as FIELD=COLUMN, such as image_link=Photo, not {wrong[0]!r}.")
    return {field.strip(): column.strip() for field, _, column in (pair.partition("=") for pair in pairs)}
