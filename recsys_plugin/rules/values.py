"""The kinds of value in a rule. Each takes what people write, and gives it back as they wrote it."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Any, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    PlainSerializer,
    Strict,
    StrictBool,
    StrictInt,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import CoreSchema, core_schema

MAX_VALUES = 10_000
_YEARS = range(1971, 3000)
_DAY_ALONE = re.compile(r"\d{4}-?\d\d-?\d\d")


class Single[T](tuple[T, ...]):
    """One value that was written without a list around it."""


def _one_or_many(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    def read(given: object, validate: core_schema.ValidatorFunctionWrapHandler) -> object:
        return validate(given) if isinstance(given, list | tuple) else Single(validate([given]))

    def write(values: tuple[Any, ...]) -> object:
        return values[0] if isinstance(values, Single) else list(values)

    many = handler(source)
    return core_schema.no_info_wrap_validator_function(
        read,
        many,
        json_schema_input_schema=core_schema.union_schema([many["items_schema"][0], many]),
        serialization=core_schema.plain_serializer_function_ser_schema(write, when_used="json"),
    )


def _whole_number_as_text(given: object) -> object:
    return str(given) if type(given) is int else given


def _one_error(given: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(_whole_number_as_text(given))
    except ValidationError:
        raise ValueError("give a text of 1 to 255 characters, a number, true or false") from None


def _any_case(given: object) -> object:
    return given.strip().lower() if isinstance(given, str) else given


def shortest(number: float) -> int | float:
    """30 rather than 30.0."""
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else number


def _read_moment(given: object) -> datetime:
    """Pydantic alone would take 20300131 for seconds since 1970."""
    try:
        moment = datetime.fromisoformat(str(given).strip())
    except ValueError:
        raise ValueError("write it as 2030-01-31, 2030-01-31 18:00 or 2030-01-31T18:00+01:00") from None
    if moment.year not in _YEARS:
        raise ValueError(f"the year must be from {_YEARS[0]} to {_YEARS[-1]}; leave it out for no limit")
    return moment


def _read_end(given: object) -> datetime:
    """A sale that ends on the 31st lasts through that day."""
    return _read_moment(given) + timedelta(days=bool(_DAY_ALONE.fullmatch(str(given).strip())))


Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=255, pattern=r"^[^\x00]*$"),
    BeforeValidator(_whole_number_as_text),
]
Number = Annotated[FiniteFloat, PlainSerializer(shortest, when_used="json")]
Start = Annotated[datetime, BeforeValidator(_read_moment)]
End = Annotated[datetime, BeforeValidator(_read_end)]
Value = Annotated[Text | StrictBool | StrictInt | Annotated[FiniteFloat, Strict()], WrapValidator(_one_error)]
T = TypeVar("T")  # a `type` statement would give each use a named schema of its own in the API's manual
Choice = Annotated[T, BeforeValidator(_any_case)]
Many = Annotated[tuple[T, ...], Field(max_length=MAX_VALUES), GetPydanticSchema(_one_or_many)]
