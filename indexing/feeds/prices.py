"""Prices and sale dates, as shops and spreadsheets write them."""

import math
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from dateutil import parser as date_parser

from indexing.feeds.entries import Number

MAX_PRICE = 1e12
MAX_VALUE_LENGTH = 80

_UNIT = r"(?:[a-z]{3}|[a-z]{0,2}\$|[£¥₠-⃀円元฿]|kr|zł|kč|ft|fr|rs|rp|rm|r|tl|dt|руб|р|грн|лв|тг)\.?"
_PRICE = re.compile(
    rf"'?({_UNIT})?\s*(\d[\d\s.,'’]*?|[.,]\d+)(?:[.,]-)?\s*({_UNIT})?(?:\s+([a-z]{{3}}))?", re.IGNORECASE
)
_SCIENTIFIC = re.compile(r"\d(\.\d+)?[eE][+-]\d\d")
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("￥"): ord("¥")}
_PLAIN = re.compile(r"(\d*)(?:[.,](\d*))?")
_GROUPED = re.compile(r"([1-9]\d{0,2}([\s.,'’])(?:\d{2,3}\2)*\d{3})(?:(?!\2)[.,](\d+))?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")

# "$", "kr" and "¥" each stand for several currencies, so they name none.
_CURRENCY_OF = {"€": "EUR", "£": "GBP", "₽": "RUB", "РУБ": "RUB", "RUR": "RUB", "₹": "INR", "₴": "UAH", "ГРН": "UAH"}
_CURRENCY_OF |= {"ZŁ": "PLN", "KČ": "CZK", "₺": "TRY", "R$": "BRL", "US$": "USD", "₩": "KRW", "₫": "VND", "円": "JPY"}
_NO_DECIMALS = frozenset({"CLP", "COP", "HUF", "IDR", "ISK", "JPY", "KRW", "PYG", "VND", "XAF", "XOF", "¥"})
_THREE_DECIMALS = frozenset({"BHD", "JOD", "KWD", "LYD", "OMR", "TND"})
_COMMA_GROUPS = frozenset({"$", "AUD", "CNY", "GBP", "HKD", "INR", "MXN", "NZD", "PHP", "SGD", "THB", "TWD", "USD"})


class UnreadableError(ValueError):
    """One value that cannot be used. The message continues a sentence that starts with the value."""


def read_currency(text: str) -> str:
    """The ISO 4217 code of a code or symbol, or nothing."""
    code = text.translate(_HALF_WIDTH).strip().upper().removesuffix(".")
    code = _CURRENCY_OF.get(code, code)
    return code if len(code) == 3 and code.isascii() and code.isalpha() else ""


def read_price(text: str, currency: str = "") -> tuple[float | None, str]:
    """The amount and currency of "1.299,00 EUR" or "$19.99". `currency` stands in where the text names none."""
    if len(text) > MAX_VALUE_LENGTH:
        raise UnreadableError("is not a price")
    return _read_price(text, currency)


@lru_cache(maxsize=2**15, typed=True)
def _read_price(text: str, currency: str) -> tuple[float | None, str]:
    if not text.strip():
        return None, currency
    if isinstance(text, Number) or _SCIENTIFIC.fullmatch(text):
        amount = float(text)
    elif match := _PRICE.fullmatch(text.strip().translate(_HALF_WIDTH)):
        before, digits, after, code = match.groups("")
        currency = read_currency(code) or read_currency(after) or read_currency(before) or currency
        amount = _amount(digits.strip(), currency or before or after)
    else:
        amount = math.nan
    if not 0 <= amount < MAX_PRICE:
        raise UnreadableError("is not a price such as 19.99 USD")
    return amount, currency


def _amount(digits: str, unit: str) -> float:
    if match := _EITHER_WAY.fullmatch(digits):
        if unit in _THREE_DECIMALS:
            return float(digits.replace(",", "."))
        if unit not in _NO_DECIMALS and not (match[1] == "," and unit in _COMMA_GROUPS):
            raise UnreadableError(
                f"could hold decimals or thousands; write it with two decimals, as in 1234{match[1]}00"
            )
    if match := _GROUPED.fullmatch(digits):
        return float(f"{match[1].replace(match[2], '')}.{match[3] or 0}")
    if match := _PLAIN.fullmatch(digits):
        return float(f"{match[1]}.{match[2] or 0}")
    return math.nan


def split_period(text: str) -> tuple[str, str]:
    """The two ends of Google's "start/end". The dates may hold slashes of their own."""
    if not text.strip():
        return "", ""
    pieces = text.split("/")
    if len(pieces) not in (2, 6):
        raise UnreadableError("is not a period such as 2026-03-01/2026-03-31")
    return "/".join(pieces[: len(pieces) // 2]), "/".join(pieces[len(pieces) // 2 :])


def read_moment(text: str, *, is_end: bool) -> float | None:
    """Unix seconds. A time with no zone is UTC, and an end with no time includes its whole day."""
    if len(text) > MAX_VALUE_LENGTH:
        raise UnreadableError("is not a date")
    return _read_moment(text.strip(), is_end)


@lru_cache(maxsize=2**12)
def _read_moment(text: str, is_end: bool) -> float | None:
    if not text:
        return None
    if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
        return float(text)
    try:
        readings = _readings(text)
        moment = min(readings)
        if is_end and not re.search(r":|\dT\d", text):
            moment += timedelta(days=1, seconds=-1)
        seconds = moment.timestamp()
    except ValueError, ArithmeticError:
        raise UnreadableError("is not a date such as 2026-03-31") from None
    if len(readings) > 1:
        raise UnreadableError("could be more than one date; write it year first, as in 2026-03-31")
    return seconds


def _readings(text: str) -> set[datetime]:
    """Every moment that the text could mean. Two defaults show up a missing year, month or day."""
    if re.fullmatch(r"[45]\d{4}", text):  # a spreadsheet's count of days, for the years 2009 to 2064
        return {datetime(1899, 12, 30, tzinfo=UTC) + timedelta(days=int(text))}
    if re.match(r"\d{4}", text):
        day_first = [False]
    elif re.match(r"\d\d?\.\d\d?\.", text):
        day_first = [True]
    else:
        day_first = [False, True]
    return {
        date_parser.parse(text, default=default, dayfirst=order, tzinfos=_zone_offset)
        for order in day_first
        for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))
    }


def _zone_offset(name: str | None, offset_seconds: int | None) -> int:
    if name and offset_seconds is None:
        raise ValueError(f"{name} names different zones in different countries")
    return offset_seconds or 0
