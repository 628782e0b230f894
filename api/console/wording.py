"""How the console writes the shop's values for people."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from recsys_plugin.domain import BAND_STARTS_YEARS, MonthRange, Strictness
from recsys_plugin.recommender.results import Reason
from recsys_plugin.rules.wording import describe
from recsys_plugin.search.fields import CUSTOM

CHOICES = {
    "AGES": {"baby": "Baby", "child": "Child", "teen": "Teen", "adult": "Adult", "all_ages": "All ages"},
    "GENDERS": {"female": "Female", "male": "Male", "unisex": "Unisex"},
    "STRICTNESS": {level.value: level.capitalize() for level in Strictness},
    "EVIDENCE": {
        "override": "Override",
        "feed": "Feed fields",
        "words": "Words and sizes",
        "person": "Person in the photo",
        "garment": "Look of the garment",
    },
}
# A redirect names one of these, so that no address can put words of its own on a page.
DONE = {
    "override": "Override saved. It covers every variant, and outlasts every feed.",
    "lifted": "Override lifted.",
    "saved": "Rule saved.",
    "deleted": "Rule deleted. Its history can bring it back.",
    "restored": "That version is the current one again.",
    "signed-out": "You are signed out.",
}
_FIELD_NAMES = {
    "id": "Id",
    "gtin": "GTIN",
    "color": "Colour",
    "visual_color": "Colour in the photo",
    "adult": "Sexual content",
}
_REASONS = {
    Reason.AGE: "Wrong age",
    Reason.GENDER: "Wrong gender",
    Reason.ONLY: "Left out",
    Reason.LIMIT: "Over the limit",
}
_SPANS = ((86_400, "day"), (3600, "hour"), (60, "minute"))


def label(name: str) -> str:
    """`out_of_stock` as "Out of stock"."""
    return name.replace("_", " ").capitalize()


def field_label(field: str) -> str:
    if field.startswith(CUSTOM):
        return f"{label(field.removeprefix(CUSTOM))} (feed column)"
    return _FIELD_NAMES.get(field) or label(field)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def money(amount: float | None, currency: str) -> str:
    return "" if amount is None else f"{amount:,.2f} {currency}".strip()


def ago(moment: float) -> str:
    passed = time.time() - moment
    return next((f"{counted(int(passed // span), unit)} ago" for span, unit in _SPANS if passed >= span), "just now")


def age_range(months: MonthRange) -> str:
    youngest, oldest = months
    if oldest <= 24:
        return f"{youngest} to {oldest} months"
    if oldest >= 12 * BAND_STARTS_YEARS[-1]:
        return f"{youngest // 12} years and up"
    return " to ".join(dict.fromkeys(str(each // 12) for each in months)) + " years"


def web_address(link: str) -> str:
    """Empty unless a feed's link is safe to follow."""
    return link if link.lower().startswith(("http://", "https://")) else ""


FILTERS: dict[str, Callable[..., str]] = {
    "age_range": age_range,
    "ago": ago,
    "counted": counted,
    "describe": describe,
    "field_label": field_label,
    "iso": lambda moment: datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds"),
    "label": label,
    "money": money,
    "number": "{:,}".format,
    "percent": "{:.0%}".format,
    "reason": lambda reason: _REASONS.get(reason) or label(reason),
    "web_address": web_address,
}
