"""Texts, flags, lists and GTINs, made safe to store."""

import html
import re
import unicodedata
from functools import lru_cache

from indexing.feeds.entries import Cell, first, parts
from indexing.feeds.prices import UnreadableError

MAX_ID_LENGTH = 255
MAX_TEXT_LENGTH = 500
MAX_DESCRIPTION_LENGTH = 5000
MAX_LINK_LENGTH = 2048
MAX_LIST_LENGTH = 250

_UNSTORABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff\ufeff]")
_TAG = re.compile(r"<[a-zA-Z/!][^<>]*>")
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")
_FORMULA_TEXT = re.compile(r'="([^"]*)"')  # how exports stop a spreadsheet from dropping zeros
_BEFORE_URL = re.compile(r"[\s,;|](?=https?://)", re.IGNORECASE)
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:")
# What spreadsheets and databases print for a missing value. As a style, it would join unrelated products.
_NO_VALUE = frozenset(
    {"#N/A", "#REF!", "#VALUE!", "#NAME?", "N/A", "n/a", "NULL", "null", "None", "NaN", "nan", "\\N", "-"}
)

_YES = "yes y true t on x ja oui si sí sim да wahr vrai verdadero истина"
_NO = "no n false f off nein non não нет falsch faux falso ложь"
_FLAGS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_ORDERABLE = "instock available availablefororder preorder presale backorder onbackorder limitedavailability lowstock"
_ORDERABLE += " buildtoorder madetoorder onlineonly auflager enstock disponible вналичии подзаказ"
_SOLD_OUT = "outofstock soldout unavailable notavailable notinstock discontinued instoreonly pending"
_SOLD_OUT += " nichtauflager ausverkauft épuisé rupturedestock agotado нетвналичии"
_AVAILABILITY = _FLAGS | dict.fromkeys(_ORDERABLE.split(), True) | dict.fromkeys(_SOLD_OUT.split(), False)
_SHOWN = "active published publish live visible enabled public catalog search"
_HIDDEN = "draft archived unlisted hidden staging private pending unpublished inactive disabled deleted trash future"
_STATUSES = _FLAGS | dict.fromkeys(_SHOWN.split(), True) | dict.fromkeys(_HIDDEN.split(), False)


def read_text(cell: Cell, max_length: int = MAX_TEXT_LENGTH) -> str:
    """One line of text, cut to its limit. Several values are joined by "; "."""
    if not isinstance(cell, str):
        cell = "; ".join(dict.fromkeys(filter(None, map(str.strip, cell))))
    if not cell.isprintable():
        cell = " ".join(_UNSTORABLE.sub("", cell).split())
    return cell.strip()[:max_length]


def read_description(cell: Cell) -> str:
    """Plain text, without the HTML that shop platforms keep in descriptions."""
    text = first(cell)
    if "<" in text:
        text = " ".join(_TAG.sub(" ", text).split())
    # `html.unescape` cannot take a character reference of thousands of digits.
    return read_text(html.unescape(re.sub(r"&#\d{9,}", "", text)) if "&" in text else text, MAX_DESCRIPTION_LENGTH)


def read_id(cell: Cell) -> str:
    """An id exactly as written. One that would have to be altered is refused, as two could then become one."""
    if not isinstance(cell, str) and len(set(cell)) > 1:
        raise UnreadableError("holds several values")
    text = _unguarded(first(cell))
    if len(text) > MAX_ID_LENGTH:
        raise UnreadableError(f"is longer than {MAX_ID_LENGTH} characters")
    if not text.isprintable() and (_UNSTORABLE.search(text) or "\n" in text or "\r" in text):
        raise UnreadableError("holds a line break or control character")
    _refuse_rounded(text)
    return "" if text in _NO_VALUE else text


def read_gtin(cell: Cell) -> str:
    """14 digits. Shops keep their own codes in barcode columns too, so anything else is quietly no GTIN."""
    text = _unguarded(first(cell)).lstrip("'")
    if not (text.isascii() and text.isdigit()):
        text = _gtin_digits(unicodedata.normalize("NFKC", text[:100]))
    if not (text.isascii() and text.isdigit() and len(text) in (8, 11, 12, 13, 14)):  # 11: a UPC less its first zero
        return ""
    digits = text.zfill(14)
    codes = digits.encode()
    checksum = 3 * sum(codes[::2]) + sum(codes[1::2]) - 28 * ord("0")
    return digits if checksum % 10 == 0 and digits.strip("0") else ""


def _gtin_digits(text: str) -> str:
    """Undo a spreadsheet's number format, or take the first of a list."""
    mantissa, _, exponent = re.sub("[.,]", "", text.upper()).partition("E+")
    if exponent == str(len(mantissa) - 1):  # every digit is still there
        return mantissa
    _refuse_rounded(text)
    text = re.sub(r"[.,]0{1,2}$", "", text)
    return re.sub(r"[\s.,'-]", "", re.split(r"(?<=\d{8})[,;]", text)[0])


def _unguarded(text: str) -> str:
    text = text.strip()
    return match[1] if text.startswith("=") and (match := _FORMULA_TEXT.fullmatch(text)) else text


def _refuse_rounded(text: str) -> None:
    if "+" in text and _SCIENTIFIC.fullmatch(text):
        raise UnreadableError("was rounded by a spreadsheet; format the column as text and export it again")


@lru_cache(maxsize=2**10)
def _meaning(text: str, kind: str) -> bool | None:
    try:
        return float(text.strip().lstrip("'").replace(",", ".")) > 0
    except ValueError:
        word = "".join(filter(str.isalpha, text.lower().rpartition("schema.org/")[2]))
        return {"flag": _FLAGS, "availability": _AVAILABILITY, "status": _STATUSES}[kind].get(word)


def read_flag(cell: Cell) -> bool:
    """Yes or no, as a word or a number."""
    flag = _meaning(first(cell)[:80], "flag")
    if flag is None:
        raise UnreadableError("is neither yes nor no")
    return flag


def read_availability(cell: Cell) -> bool:
    """Whether the product can be ordered, from a word or a quantity."""
    orderable = _meaning(first(cell)[:80], "availability")
    if orderable is None:
        raise UnreadableError("is not one of in_stock, out_of_stock, preorder and backorder")
    return orderable


def read_status(text: str) -> bool | None:
    """Whether a status such as "draft" lets shoppers see the product. None when it says nothing about that."""
    return _meaning(text[:80], "status")


def read_link(cell: Cell) -> str:
    """A URL or path, whole or not at all."""
    link = first(cell).strip()
    if len(link) > MAX_LINK_LENGTH:
        raise UnreadableError(f"is longer than {MAX_LINK_LENGTH} characters")
    if not link.isprintable() and _UNSTORABLE.search(link):
        raise UnreadableError("holds a control character or is not valid text")
    return link


def split_links(cell: Cell) -> list[str]:
    """The URLs or paths of a list. A comma inside a URL, as image CDNs write them, splits nothing."""
    links: list[str] = []
    for text in parts(cell):
        urls = text.count("://")
        links += [text] if urls == 1 else _BEFORE_URL.split(text) if urls else re.split(r"[,;|\n]", text)
    return [link for text in links if (link := text.strip(" \t\r\n,;|"))]


def complete_link(link: str, base: str | None) -> str:
    """Put `base` before a photo's path, also one that starts with a slash, as Magento's do."""
    if link.startswith("//"):
        return f"https:{link}"
    if not base or not link or _URL.match(link):
        return link
    return f"{base.rstrip('/')}/{link.removeprefix('./').lstrip('/')}"


def read_tags(cell: Cell) -> tuple[str, ...]:
    """Distinct tags, from comma lists."""
    tags = (read_text(tag) for text in parts(cell) for tag in text.split(","))
    return tuple(dict.fromkeys(filter(None, tags)))[:MAX_LIST_LENGTH]


def read_categories(cell: Cell) -> tuple[str, ...]:
    """Distinct paths, spelled "Kids > Tops"."""
    paths = [_category(text[:MAX_TEXT_LENGTH]) for text in parts(cell)]
    return tuple(dict.fromkeys(filter(None, paths)))[:MAX_LIST_LENGTH]


@lru_cache(maxsize=2**13)
def _category(text: str) -> str:
    path = " > ".join(filter(None, map(read_text, html.unescape(text).split(">"))))
    return "" if path.lower() in ("uncategorized", "uncategorised") else path[:MAX_TEXT_LENGTH]
