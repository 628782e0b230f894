"""From a record of any format to a product."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from indexing.feeds import values
from indexing.feeds.entries import Cell, Entry, Record, first, parts
from indexing.feeds.prices import UnreadableError, read_currency, read_moment, read_price, split_period
from recsys_plugin.domain import Problem, Product

MAX_ADDITIONAL_PHOTOS = 20
MAX_CUSTOM_FIELDS = 200

# Fields that stand alone: the attribute that each one sets, and how it is read.
_PLAIN_FIELDS: dict[str, tuple[str, Callable[[Cell], object]]] = {
    "item_group_id": ("item_group_id", values.read_id),
    "title": ("title", values.read_text),
    "description": ("description", values.read_description),
    "link": ("link", values.read_link),
    "availability": ("in_stock", values.read_availability),
    "brand": ("brand", values.read_text),
    "gtin": ("gtin", values.read_gtin),
    "tags": ("tags", values.read_tags),
    "size": ("size", values.read_text),
    "color": ("color", values.read_text),
    "age_group": ("age_group", values.read_text),
    "gender": ("gender", values.read_text),
    "adult": ("adult", values.read_flag),
}
# An empty value clears the other fields. These have no empty state, so it leaves them as they were.
_NEVER_CLEARED = frozenset({"availability", "adult"})
_SALE_DATES = frozenset({"sale_price_effective_date", "sale_starts_at", "sale_ends_at"})


def normalise(record: Record, image_base: str | None = None) -> list[Entry | Problem]:
    """The record's entry after any lesser problems, or the one problem that keeps it out."""
    try:
        product_id = values.read_id(record.fields.get("id", ""))
    except UnreadableError as error:
        return [record.unread(f"{_quoted('id', record.fields['id'])} {error}.")]
    if not product_id:
        return [record.unread("The row has no id.")]
    draft = _Draft(record, product_id)
    draft.read_plain_fields()
    draft.read_photos(image_base)
    draft.read_prices()
    draft.read_categories()
    draft.read_visibility()
    draft.read_custom()
    return draft.finish()


def _quoted(name: str, cell: Cell) -> str:
    text = first(cell).strip()
    return f"{name} {text[:60] + '…' if len(text) > 60 else text!r}"


class _Draft:
    """The attributes that a record has set so far, and what was wrong with the others."""

    __slots__ = ("attributes", "custom", "fields", "line", "results")

    def __init__(self, record: Record, product_id: str) -> None:
        self.line, self.fields, self.custom = record
        self.attributes: dict[str, Any] = {"id": product_id}
        self.results: list[Entry | Problem] = []

    def finish(self) -> list[Entry | Problem]:
        if not self.attributes.get("item_group_id"):
            self.attributes.pop("item_group_id", None)
        given = frozenset(self.attributes)
        self.attributes.setdefault("item_group_id", self.attributes["id"])
        self.results.append(Entry(self.line, Product(**self.attributes), given))
        return self.results

    def note(self, name: str, cell: Cell, fault: object, outcome: str = "It is left out.") -> None:
        cause = f"{_quoted(name, cell)} {fault}. {outcome}"
        self.results.append(Problem(cause, self.line, self.attributes["id"], failed=False))

    def read_plain_fields(self) -> None:
        for name, cell in self.fields.items():
            plain = _PLAIN_FIELDS.get(name)
            if plain is None or (name in _NEVER_CLEARED and not first(cell).strip()):
                continue
            try:
                self.attributes[plain[0]] = plain[1](cell)
            except UnreadableError as error:
                self.note(name, cell, error)

    def read_photos(self, base: str | None) -> None:
        main, further = self.fields.get("image_link"), self.fields.get("additional_image_link")
        links: list[str] = []
        if main is not None:
            # A lone path may hold commas; only several URLs make a list.
            is_list = not isinstance(main, str) or main.count("://") > 1
            links = self._links("image_link", values.split_links(main) if is_list else [first(main)], base)
            if links or not first(main):
                self.attributes["image_link"] = links[0] if links else ""
        if further is not None or len(links) > 1:
            more = links[1:] + self._links("additional_image_link", values.split_links(further or ()), base)
            distinct = [link for link in dict.fromkeys(more) if link not in links[:1]]
            self.attributes["additional_image_links"] = tuple(distinct[:MAX_ADDITIONAL_PHOTOS])

    def _links(self, name: str, texts: list[str], base: str | None) -> list[str]:
        links = []
        for text in texts:
            try:
                if link := values.read_link(values.complete_link(text.strip(), base)):
                    links.append(link)
            except UnreadableError as error:
                self.note(name, text, error)
        return links

    def read_prices(self) -> None:
        attributes = self.attributes
        if "currency" in self.fields and (currency := read_currency(first(self.fields["currency"]))):
            attributes["currency"] = currency
        for name in ("price", "sale_price", "compare_at_price"):
            if name in self.fields:
                self._read_price(name)
        if "compare_at_price" in attributes:
            former, current = attributes.pop("compare_at_price"), attributes.get("price")
            if current is not None and not attributes.get("sale_price"):
                reduced = former is not None and former > current
                attributes["price"], attributes["sale_price"] = (former, current) if reduced else (current, None)
        if attributes.get("sale_price") == 0:  # how many exports say "no sale"
            attributes["sale_price"] = None
        if not _SALE_DATES.isdisjoint(self.fields):
            self._read_sale_dates()

    def _read_price(self, name: str) -> None:
        known = self.attributes.get("currency", "")
        try:
            amount, currency = read_price(first(self.fields[name]), known)
            if name != "price" and known and currency != known:
                raise UnreadableError(f"is not in {known}, as the price is")
        except UnreadableError as error:
            self.note(name, self.fields[name], error)
            return
        self.attributes[name] = amount
        if currency:
            self.attributes["currency"] = currency

    def _read_sale_dates(self) -> None:
        name = "sale_price_effective_date"
        moments: dict[str, float | None] = {}
        try:
            if name in self.fields:
                start, end = split_period(first(self.fields[name]))
                moments["sale_starts_at"] = read_moment(start, is_end=False)
                moments["sale_ends_at"] = read_moment(end, is_end=True)
            for name in ("sale_starts_at", "sale_ends_at"):
                if name in self.fields and moments.get(name) is None:
                    moments[name] = read_moment(first(self.fields[name]), is_end=name == "sale_ends_at")
        except UnreadableError as error:
            # Without its dates, a sale that is long over would run for ever.
            if self.attributes.get("sale_price", True):
                self.attributes.pop("sale_price", None)
                self.note(name, self.fields[name], error, "The sale is left out.")
        else:
            self.attributes.update(moments)

    def read_categories(self) -> None:
        own, standard = self.fields.get("product_type"), self.fields.get("google_product_category")
        if own is not None or standard is not None:
            self.attributes["categories"] = values.read_categories(parts(own or ()) + parts(standard or ()))

    def read_visibility(self) -> None:
        if "status" in self.fields:
            verdicts = set(map(values.read_status, parts(self.fields["status"]))) - {None}
            if verdicts:
                self.attributes["published"] = all(verdicts)
            else:  # a column of that name with another meaning, such as "new"
                self.custom = self.custom | {"status": self.fields["status"]}
        if "published" in self.fields and (text := first(self.fields["published"]).strip()):
            shown = values.read_status(text)
            if shown is None:
                self.note("published", text, "is neither yes nor no", "The product counts as unpublished.")
            self.attributes["published"] = bool(shown) and self.attributes.get("published", True)

    def read_custom(self) -> None:
        if self.custom:
            cells = islice(self.custom.items(), MAX_CUSTOM_FIELDS)
            if custom := {name: text for name, cell in cells if (text := values.read_text(cell))}:
                self.attributes["custom"] = custom
