"""Examples for the OpenAPI page."""

from typing import Any

PRODUCT: dict[str, Any] = {
    "id": "tee-104",
    "item_group_id": "tee",
    "title": "Striped T-shirt",
    "link": "https://shop.example/tee",
    "image_link": "https://shop.example/photos/tee.jpg",
    "availability": "in_stock",
    "price": "14.99 EUR",
    "brand": "Acme",
    "product_type": "Kids > Tops",
    "size": "104",
    "age_group": "kids",
}
AUDIENCE = {
    "age_band": "child",
    "gender": "unisex",
    "age_confidence": 1.0,
    "age_from": "product",
    "gender_from": "product",
    "others": [],
    "strictness": "standard",
    "filter_gender": True,
}
ITEM = {
    "id": "polo-110",
    "item_group_id": "polo",
    "score": 0.9312,
    "title": "Striped polo shirt",
    "link": "https://shop.example/polo",
    "image_link": "https://shop.example/photos/polo.jpg",
    "brand": "Acme",
    "price": 12.0,
    "regular_price": 16.0,
    "currency": "EUR",
    "age_band": "child",
    "gender": "male",
}
LISTING = {"items": [ITEM], "audience": AUDIENCE, "indexed": True}
RULE = {
    "name": "Push the sale in the cart",
    "action": "boost",
    "match": {"on_sale": True, "price": {"within_percent": 30}},
    "when": {"placement": ["cart"]},
}


def answers(example: dict[str, Any], status: int = 200) -> dict[int | str, dict[str, Any]]:
    return {status: {"content": {"application/json": {"example": example}}}}
