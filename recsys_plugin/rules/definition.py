"""What a rule says. The API, the YAML file and the console all go through these models."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    ValidationError,
    WrapSerializer,
    field_validator,
    model_validator,
)

from recsys_plugin.domain import MAX_LIST_ITEMS, AgeBand, Gender, Strictness
from recsys_plugin.errors import InvalidInputError, describe_invalid
from recsys_plugin.rules.values import Choice, End, Many, Number, Start, Text, Value, shortest
from recsys_plugin.search.fields import CHOICES, CUSTOM, FIELDS, FLAG_FIELDS, NUMBER_FIELDS

MAX_FIELDS = 20
MAX_PATTERNS = 100  # values that are looked for inside a text
LIMIT_FIELDS = ("brand", "category", "color", "garment", "pattern")

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)

_FLAG, _NUMBER = TypeAdapter(bool), TypeAdapter(FiniteFloat)


class Action(StrEnum):
    PIN = "pin"
    HIDE = "hide"
    BOOST = "boost"
    BURY = "bury"
    ONLY = "only"
    LIMIT = "limit"
    GUARD = "guard"


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True, validate_by_name=True)


class Test(_Model):
    """What one field must be like. A plain value or list stands for `is`."""

    is_: Many[Value] = Field((), alias="is")
    is_not: Many[Value] = ()
    contains: Many[Text] = ()
    at_least: Number | None = None
    at_most: Number | None = None
    same_as_viewed: bool | None = Field(None, description="False asks for another value than the viewed product's.")
    within_percent: Number | None = Field(None, ge=0, le=1000, description="Of the viewed product's price.")

    @property
    def is_relative(self) -> bool:
        return self.same_as_viewed is not None or self.within_percent is not None


def _spelled_out(given: object) -> object:
    return given if isinstance(given, dict | Test) else {"is": given}


def _compact(test: Test, write: SerializerFunctionWrapHandler) -> Any:
    written = write(test)
    return written["is"] if list(written) == ["is"] else written


def _field_name(given: str) -> str:
    """A feed's own columns are stored in lower snake case."""
    name = given.lower()
    if name.startswith(CUSTOM) and (words := re.findall(r"[^\W_]+", name.removeprefix(CUSTOM))):
        return CUSTOM + "_".join(words)
    if name not in FIELDS:
        raise ValueError(f"there is no field {given!r}; use {', '.join(FIELDS)}, or {CUSTOM}COLUMN for a feed's own")
    return name


def _typed(field: str, value: Value) -> Value:
    """The field decides what a value is, so "104" and 104 are one size, and a file can give everything as text."""
    try:
        if field in FLAG_FIELDS:
            return _FLAG.validate_python(value)
        if field in NUMBER_FIELDS:
            return shortest(_NUMBER.validate_python(str(value)))
    except ValidationError:
        kind = "true or false" if field in FLAG_FIELDS else "a number such as 19.99"
        raise ValueError(f"{field} is {kind}, not {value!r}") from None
    if field in CHOICES and str(value).lower() not in CHOICES[field]:
        raise ValueError(f"{field} cannot be {value!r}; use {', '.join(CHOICES[field])}")
    return value if isinstance(value, str) else str(value if isinstance(value, bool) else shortest(value)).lower()


def _checked(field: str, test: Test) -> Test:
    is_range = (test.at_least, test.at_most) != (None, None)
    if not (test.is_ or test.is_not or test.contains or is_range or test.is_relative):
        raise ValueError(f"{field} has no value to test")
    if is_range and not (field.startswith(CUSTOM) or field in (*NUMBER_FIELDS, "size")):
        raise ValueError(f"{field} is not a number, so at_least and at_most do not apply")
    if test.at_least is not None and test.at_most is not None and test.at_least > test.at_most:
        raise ValueError(f"{field} cannot be at least {test.at_least:g} and at most {test.at_most:g}")
    if test.within_percent is not None and field not in NUMBER_FIELDS:
        raise ValueError(f"within_percent applies to {' and '.join(NUMBER_FIELDS)}, not to {field}")
    if test.contains and field in ("id", *NUMBER_FIELDS, *FLAG_FIELDS):
        raise ValueError(f"contains does not apply to {field}")
    if len(test.contains) + len(test.is_ + test.is_not) * (field in ("category", "color")) > MAX_PATTERNS:
        raise ValueError(f"{field} can be searched for up to {MAX_PATTERNS} values in one rule")
    listed = {"is_": test.is_, "is_not": test.is_not}
    return test.model_copy(
        update={name: type(values)(_typed(field, each) for each in values) for name, values in listed.items() if values}
    )


def _check_match(match: dict[str, Test]) -> dict[str, Test]:
    checked = {_field_name(field): _checked(_field_name(field), test) for field, test in match.items()}
    if len(checked) < len(match):
        raise ValueError("a field is there twice, in two spellings")
    return checked


_Test = Annotated[
    Test,
    BeforeValidator(_spelled_out, json_schema_input_type=Test | Value | list[Value]),
    WrapSerializer(_compact, when_used="json"),
]
MatchSpec = Annotated[dict[Text, _Test], Field(max_length=MAX_FIELDS), AfterValidator(_check_match)]


class When(_Model):
    """Every part that is given must hold. Within a part, any one value will do."""

    products: Many[Text] = Field((), description="The viewed product is one of these.")
    viewed: MatchSpec = Field({}, description="The viewed product matches this.")
    age_band: Many[Choice[AgeBand]] = Field((), description="Who the list is for.")
    gender: Many[Choice[Gender]] = ()
    placement: Many[Text] = Field((), description="The request's `placement`, such as `cart`.")
    starts_at: Start | None = Field(None, description="In `time_zone`, unless it has an offset of its own.")
    ends_at: End | None = Field(None, description="The rule stops at this moment, or after this day.")
    weekdays: Many[Choice[Weekday]] = ()
    time_zone: Text = "UTC"

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except KeyError, ValueError, OSError:
            raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/Berlin") from None
        return name

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.period[0] >= self.period[1]:
            raise ValueError("ends_at must come after starts_at")
        if any(test.is_relative for test in self.viewed.values()):
            raise ValueError("the viewed product cannot be compared with itself")
        return self

    @property
    def period(self) -> tuple[float, float]:
        """From when and until when, in Unix seconds."""

        def seconds(moment: datetime | None, default: float) -> float:
            return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.time_zone)).timestamp() if moment else default

        return seconds(self.starts_at, -float("inf")), seconds(self.ends_at, float("inf"))


_OWN_FIELDS = {
    "position": (Action.PIN,),
    "strength": (Action.BOOST, Action.BURY),
    "per": (Action.LIMIT,),
    "at_most": (Action.LIMIT,),
    "strictness": (Action.GUARD,),
    "filter_gender": (Action.GUARD,),
}


class Definition(_Model):
    """A rule, as a merchandiser writes it."""

    name: Text
    action: Choice[Action]
    products: Many[Text] = Field((), description="The targets by id. A variant's id stands for its whole style.")
    match: MatchSpec = Field({}, description="The targets by their fields; every field must pass.")
    when: When = When()
    position: int | None = Field(None, ge=1, le=MAX_LIST_ITEMS, description="pin: from 1, which is the default.")
    strength: Number | None = Field(
        None, gt=0, le=1, description="boost (0.5) and bury (1): the share of the spread of the list's scores."
    )
    per: Text | None = Field(
        None,
        description="limit: `brand`, `category`, or a column such as `custom.seller`. Without it, all count as one.",
    )
    at_most: int | None = Field(None, ge=1, le=MAX_LIST_ITEMS, description="limit: how many items of each.")
    strictness: Choice[Strictness] | None = Field(None, description="guard: how much doubt removes an item.")
    filter_gender: bool | None = Field(None, description="guard: false shows every gender.")
    priority: int = Field(0, ge=-1000, le=1000, description="Among pins, and among guard rules, the higher wins.")
    enabled: bool = True

    @field_validator("per")
    @classmethod
    def _can_be_counted(cls, field: str | None) -> str | None:
        if field and not (field.lower() in LIMIT_FIELDS or field.lower().startswith(CUSTOM)):
            raise ValueError(f"use {', '.join(LIMIT_FIELDS)}, or a feed's own column such as {CUSTOM}seller")
        return field and _field_name(field)

    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        for name, actions in _OWN_FIELDS.items():
            if getattr(self, name) is not None and self.action not in actions:
                raise ValueError(f"{name} belongs to {' and '.join(actions)} rules, not to {self.action}")
        if self.products and self.match:
            raise ValueError("give products or match, not both")
        has_target = bool(self.products or self.match)
        if self.action is Action.GUARD:
            if has_target:
                raise ValueError("a guard rule has no targets; choose its pages under when")
            if self.strictness is None and self.filter_gender is None:
                raise ValueError("a guard rule sets strictness or filter_gender")
        elif self.action is Action.LIMIT:
            if self.at_most is None or not (self.per or has_target):
                raise ValueError("a limit rule needs at_most, and per (such as brand) or a match")
        elif not has_target:
            raise ValueError(f"a {self.action} rule needs products or match")
        if self.action is Action.PIN and len(self.products) > MAX_LIST_ITEMS:
            raise ValueError(f"a list has room for {MAX_LIST_ITEMS} pins at most")
        return self

    @property
    def lift(self) -> float:
        """How far it moves its targets up, as a share of the spread of a list's scores. A burial's is negative."""
        if self.action is Action.BURY:
            return -(self.strength or 1.0)
        return (self.strength or 0.5) if self.action is Action.BOOST else 0.0

    @classmethod
    def parse(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InvalidInputError(describe_invalid(error.errors())) from None

    def to_json(self) -> dict[str, Any]:
        """Without its defaults and as short as it was written, as it is stored and exported."""
        return self.model_dump(mode="json", exclude_defaults=True, include=set(Definition.model_fields))
