"""What queries answer. HTTP and `--json` send these as they are."""

from dataclasses import dataclass, field
from enum import StrEnum

from recsys_plugin.domain import AgeBand, Box, Evidence, Gender, Strictness


class Reason(StrEnum):
    """Why something is not in a list."""

    AGE = "age_mismatch"
    GENDER = "gender_mismatch"
    INTIMATE = "intimate_wear"
    UNCONFIRMED = "unconfirmed"
    SEXUAL_CONTENT = "sexual_content"
    OUT_OF_STOCK = "out_of_stock"
    HIDDEN = "hidden"
    FILTERED = "filtered"
    ONLY = "only_rule"
    LIMIT = "limit_rule"
    DUPLICATE = "duplicate"
    RANKED_LOWER = "ranked_lower"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class RuleRef:
    id: str
    name: str
    action: str


@dataclass(frozen=True, slots=True)
class Why:
    """The parts of an item's score."""

    summary: str
    similarity: float
    age_fit: float
    gender_fit: float
    age_evidence: Evidence | None
    gender_evidence: Evidence | None
    rules: list[RuleRef]


@dataclass  # orjson writes it twice as fast without slots
class Item:
    """The variant to show for one style."""

    id: str
    item_group_id: str
    score: float
    title: str
    link: str
    image_link: str
    brand: str
    price: float | None  # what it costs now
    regular_price: float | None
    currency: str
    age_band: AgeBand | None
    gender: Gender | None
    why: Why | None = None


@dataclass(frozen=True, slots=True)
class Removal:
    id: str
    reason: Reason
    detail: str
    title: str = ""
    similarity: float | None = None
    rule: RuleRef | None = None


@dataclass(frozen=True, slots=True)
class Buyer:
    age_band: AgeBand | None
    gender: Gender | None
    age_confidence: float | None
    age_from: str | None
    gender_from: str | None


@dataclass(frozen=True, slots=True)
class Audience(Buyer):
    """Who the list is for. A shopper's profile may give `others`; an item need suit only one of them all."""

    others: list[Buyer]
    strictness: Strictness
    filter_gender: bool


@dataclass(frozen=True, slots=True)
class Explanation:
    removed: list[Removal]  # the nearest look-alikes that are not in the list
    blocked_pins: list[Removal]
    rules: list[RuleRef]  # every rule whose `when` holds


@dataclass(slots=True)
class Listing:
    items: list[Item]
    audience: Audience
    indexed: bool = True  # False when the viewed product has no usable photo yet
    note: str | None = None
    explanation: Explanation | None = None


@dataclass(frozen=True, slots=True)
class SeenPerson:
    box: Box | None  # None for a close-up that was read whole
    age_band: AgeBand
    gender: Gender  # apparent
    age_confidence: float


@dataclass(slots=True)
class SearchListing(Listing):
    """A list for a photo or words. Boxes are left, top, right and bottom, in the pixels of the upright photo."""

    people: list[SeenPerson] = field(default_factory=list)  # the main one first
    person: int | None = None  # whose clothes were searched for: an index into `people`
    ambiguous: bool = False  # a child and someone older share the foreground
    model: str | None = None  # the people model that read the photo
    photo_size: tuple[int, int] | None = None


@dataclass(frozen=True, slots=True)
class Batch:
    lists: dict[str, Listing]  # by the id that was asked for, in its order
    unknown: list[str]


@dataclass(slots=True)
class Kept:
    id: str | int  # as it was sent
    fit: float | None  # the chance that it suits the audience; None for an unknown id


@dataclass(slots=True)
class Dropped:
    id: str | int
    reason: Reason
    detail: str
    fit: float | None
    rule: RuleRef | None = None


@dataclass(frozen=True, slots=True)
class Filtered:
    items: list[Kept]
    removed: list[Dropped]
    audience: Audience
    unknown: list[str | int]
    note: str | None = None
