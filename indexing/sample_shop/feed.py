"""Write the sample shop to disk: its photos, and a Google Merchant feed that lists them."""

import csv
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from indexing.sample_shop.fabrics import photograph
from indexing.sample_shop.styles import SampleStyle, sample_styles
from recsys_plugin.domain import AgeBand

_BRANDS = ("Sample & Sons", "Placeholder Supply", "Atelier Exemple")
_AGE_GROUPS = {AgeBand.BABY: "infant", AgeBand.CHILD: "kids", AgeBand.ADULT: "adult"}
_PRICE_SHARES = {AgeBand.BABY: 0.45, AgeBand.CHILD: 0.6, AgeBand.ADULT: 1.0}


def draw_shop(folder: Path) -> Path:
    """Draw the photos and write the feed into a folder, the same each time. Returns the feed's path."""
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    styles = sample_styles()
    blank = cache(lambda cut, build: cut.sew(build).finish())
    for style in styles:
        photo = photograph(blank(style.cut, style.build), style.fabric)
        photo.save(folder / _photo_path(style), quality=92, subsampling=0)
    rows = [row for number, style in enumerate(styles, start=1) for row in _rows(number, style)]
    feed = folder / "feed.csv"
    with feed.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return feed


def _photo_path(style: SampleStyle) -> str:
    return f"photos/{style.id}.jpg"


def _rows(number: int, style: SampleStyle) -> Iterator[dict[str, str]]:
    price = round(style.cut.adult_price * _PRICE_SHARES[style.age_band])
    for place, size in enumerate(style.sizes, start=1):
        sold_out = number % 29 == 0 or (number % 3 == 0 and place == 3)
        yield {
            "id": style.id if len(style.sizes) == 1 else f"{style.id}-{place}",
            "item_group_id": style.id,
            "title": style.title,
            "image_link": _photo_path(style),
            "availability": "out_of_stock" if sold_out else "in_stock",
            "price": f"{price:.2f} USD",
            "sale_price": f"{round(price * 0.7):.2f} USD" if number % 7 == 0 else "",
            "brand": _BRANDS[number % len(_BRANDS)],
            "product_type": style.cut.category,
            "color": style.fabric.color,
            "size": size,
            "age_group": _AGE_GROUPS[style.age_band] if style.labelled else "",
            "gender": style.gender if style.labelled else "",
        }
