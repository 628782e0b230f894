"""Which of a feed's columns holds which of our fields."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from indexing.feeds.entries import Cell, Record, parts
from recsys_plugin.errors import FeedError

type Spellings = Mapping[str, str]
"""A field -> the names that its column goes by, as `column_key` gives them, best first and split by spaces."""

MAX_COLUMNS = 2000
MAX_NAME_LENGTH = 100

# Google's names, which Meta shares, then what hand-made tables call the same things.
GOOGLE_COLUMNS: Spellings = {
    "id": "id offerid retailerid variantid sku itemid productid",
    "item_group_id": "itemgroupid groupid",
    "title": "title name productname producttitle",
    "description": "description summary",
    "link": "link url producturl",
    "image_link": "imagelink imageurl image mainimage images imageurls imagepath photo photourl picture",
    "additional_image_link": "additionalimagelink additionalimagelinks additionalimageurls additionalimages",
    "availability": "availability instock stockstatus available stock quantity qty",
    "published": "published",
    "status": "status visibility",
    "price": "price regularprice",
    "sale_price": "saleprice",
    "compare_at_price": "compareatprice oldprice",
    "sale_price_effective_date": "salepriceeffectivedate",
    "sale_starts_at": "salestartsat",
    "sale_ends_at": "saleendsat",
    "currency": "currency currencycode",
    "brand": "brand vendor manufacturer",
    "gtin": "gtin gtins ean upc barcode",
    "product_type": "producttype producttypes category categories",
    "google_product_category": "googleproductcategory fbproductcategory",
    "tags": "tags producttags",
    "size": "size sizes",
    "color": "color colour",
    "age_group": "agegroup",
    "gender": "gender",
    "adult": "adult",
}

# What shops call the options and attributes that are fields of ours.
_ATTRIBUTES: Spellings = {
    "size": "size sizes shoesize clothingsize größe grösse groesse taille pointure talla tamaño tamanho taglia maat"
    " rozmiar storlek размер months meses mois monate mesi",
    "color": "color colour farbe couleur colore cor kleur kolor färg цвет",
    "brand": "brand manufacturer marke marque marca бренд",
    "age_group": "agegroup age altersgruppe âge edad grupodeedad возраст возрастнаягруппа",
    "gender": "gender sex targetgender geschlecht sexe sexo пол",
}
_FIELD_OF_ATTRIBUTE = {key: name for name, keys in _ATTRIBUTES.items() for key in keys.split()}

# Every matching column counts for these, numbered ones such as "product_tags[1]" too.
_LISTS = frozenset(
    {"additional_image_link", "product_type", "google_product_category", "tags", "status", "age_group", "gender"}
)
# An empty cell says nothing, except that it ends a sale.
_CLEARED_BY_EMPTY = frozenset(
    {"sale_price", "compare_at_price", "sale_price_effective_date", "sale_starts_at", "sale_ends_at"}
)
# `custom` reaches storefronts, so what a shop pays, and the files that it sells, stay out of it.
_CONFIDENTIAL = re.compile(
    r"cost(?!um|ur)|cogs|(?<![a-z])(cog|ek|marge|co[uû]t|custo)(?![a-z])|margin|margen|profit|markup|wholesale"
    r"|(purchase|purchasing|supplier|vendor|buy|buying|trade|dealer|tier|group|pricing_min)_?price|purchase_note"
    r"|download|einkauf|inkoop|achat|(precio|preço)_(de_)?compra|закуп|себестоим|маржа|наценк"
    r"|descarga|télécharg|загруз|скачив|nota_de_compra|hinweis_zum_kauf|note_de_commande|примечание_к_покупке"
)
_METAFIELD = re.compile(r"\((?:product|variant)\.metafields\.[^.()]+\.([^()]+)\)\s*$", re.IGNORECASE)


@lru_cache(maxsize=2**12)
def _snake_case(name: str) -> str:
    name = unicodedata.normalize("NFKC", name)
    if match := _METAFIELD.search(name):  # Shopify translates the label, but not the key in brackets
        name = match[1]
    return "_".join(re.findall(r"[^\W_]+", name.strip().lower().removeprefix("g:")))


def column_key(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return _snake_case(name[:300]).replace("_", "")


def custom_name(name: str) -> str:
    """The name under which a column goes into `custom`, or nothing when it must stay out."""
    return _custom_name(name[:300])


@lru_cache(maxsize=2**12)
def _custom_name(name: str) -> str:
    snake = _snake_case(name)
    return "" if _CONFIDENTIAL.search(snake) else snake[:MAX_NAME_LENGTH]


def add_attribute(record: Record, name: str, value: Cell) -> None:
    """File a named option such as "Size" under our field for it, or else under `custom`."""
    if field := _FIELD_OF_ATTRIBUTE.get(column_key(name)):
        # A variant's option beats a list of all sizes, but nothing beats a column made for age or gender.
        if field in ("size", "color") or field not in record.fields:
            record.fields[field] = value
    elif key := custom_name(name):
        record.custom[key] = value


@dataclass(frozen=True, slots=True)
class Binding:
    """The places of our fields, and of the other columns, in rows under one header."""

    columns: dict[str, str]  # our field -> their column
    single: tuple[tuple[str, int], ...]
    repeated: tuple[tuple[str, tuple[int, ...]], ...]
    custom: tuple[tuple[str, int], ...]

    def record(self, line: int | None, cells: Sequence[Cell], *, keep_empty: bool = False) -> Record:
        """Name a row's cells. With `keep_empty`, an empty one clears its field."""
        fields = {
            name: cell for name, at in self.single if (cell := cells[at]) or keep_empty or name in _CLEARED_BY_EMPTY
        }
        for name, places in self.repeated:
            if (filled := tuple(part for at in places for part in parts(cells[at]) if part)) or keep_empty:
                fields[name] = filled
        return Record(line, fields, {name: cell for name, at in self.custom if (cell := cells[at])})


def bind(header: Sequence[str], spellings: Spellings, mapped: Mapping[str, str]) -> Binding:
    """Find each field's columns: the one that the user mapped to it, or else by name."""
    keys = [column_key(name) for name in header]
    places = {name: [keys.index(key)] for name, column in mapped.items() if (key := column_key(column)) in keys}
    free: dict[str, list[int]] = {}
    for at, key in enumerate(keys):
        if [at] not in places.values():
            free.setdefault(key, []).append(at)
            if (stem := key.rstrip("0123456789")) != key:
                free.setdefault(f"{stem}#", []).append(at)
    for name, spelled in spellings.items():
        if name in mapped:
            continue
        if name in _LISTS:
            found = [at for key in spelled.split() for at in free.get(key, []) + free.get(f"{key}#", [])]
        else:
            found = next((free[key] for key in spelled.split() if key in free), [])
        if found:
            places[name] = found
    used = {at for found in places.values() for at in found}
    return Binding(
        columns={name: ", ".join(dict.fromkeys(_shown(header[at]) for at in found)) for name, found in places.items()},
        single=tuple((name, found[0]) for name, found in places.items() if len(found) == 1),
        repeated=tuple((name, tuple(found)) for name, found in places.items() if len(found) > 1),
        custom=tuple((key, at) for at, name in enumerate(header) if at not in used and (key := custom_name(name))),
    )


def _shown(name: str) -> str:
    return "".join(filter(str.isprintable, name[:MAX_NAME_LENGTH])).strip()


def check_mapped(mapped: Mapping[str, str], columns: Mapping[str, str]) -> None:
    """Refuse a `--map` that names a column which the feed lacks."""
    for name, column in mapped.items():
        if name not in columns:
            raise FeedError(f"The feed has no column {column!r} to read {name} from. Check its spelling in --map.")


class Binder:
    """Binds rows that each bring their own names, as XML elements and JSON objects do."""

    def __init__(self, spellings: Spellings, mapped: Mapping[str, str]) -> None:
        self.columns: dict[str, str] = {}  # those seen so far
        self._spellings = spellings
        self._mapped = mapped
        self._bindings: dict[tuple[str, ...], Binding] = {}

    def record(self, line: int | None, cells: Mapping[str, Cell], *, keep_empty: bool = False) -> Record:
        header = tuple(cells)
        binding = self._bindings.get(header)
        if binding is None:
            if len(self._bindings) * len(header) > 100_000:  # rows of ever new shapes must not fill the memory
                self._bindings.clear()
            binding = self._bindings[header] = bind(header, self._spellings, self._mapped)
            self.columns.update(binding.columns)
        return binding.record(line, tuple(cells.values()), keep_empty=keep_empty)
