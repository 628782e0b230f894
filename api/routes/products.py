"""Reading and writing products."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from api.routes import examples
from api.routes.feeds import Accepted, accepted
from api.services import Browser, Ingester, Shop, json_reply
from indexing.intake.orders import Delivery, Order
from indexing.intake.submission import delete_product, patch_product, submit_products
from recsys_plugin.catalog.overrides import Override
from recsys_plugin.catalog.styles import PhotoState
from recsys_plugin.domain import Product, Sighting
from recsys_plugin.recommender.details import Details, ProductAudience

MAX_PRODUCTS = 10_000

router = APIRouter(tags=["Products"])


class Products(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"products": [examples.PRODUCT]}]})

    products: list[dict[str, Any]] = Field(
        min_length=1, max_length=MAX_PRODUCTS, description="With Google's field names. Other names are kept as custom."
    )


@dataclass(frozen=True, kw_only=True)
class ProductReply(Product):
    availability: str
    indexed: bool
    audience: ProductAudience
    attributes: dict[str, str | None]
    override: Override | None
    variant_ids: list[str]
    photos: list[PhotoState]
    sightings: list[Sighting]


def product_reply(details: Details) -> dict[str, object]:
    product = {field.name: getattr(details.product, field.name) for field in fields(Product)}
    extras = {field.name: getattr(details, field.name) for field in fields(Details) if field.name != "product"}
    return {**product, "availability": "in_stock" if details.product.in_stock else "out_of_stock", **extras}


@router.post("/products", status_code=202, response_model=Accepted)
def upsert_products(body: Products, delivery: Annotated[Delivery, Query()], _: Ingester, shop: Shop) -> Response:
    """Add or replace products. Their fields are stored at once; the job follows their photos and lists bad rows."""
    shop.check_broker()
    return accepted(submit_products(shop.bench, body.products, Order(**delivery.model_dump())))


@router.get("/products/{product_id:id}", response_model=ProductReply)
def get_product(product_id: str, _: Browser, shop: Shop) -> Response:
    """A product, who it is for, and the evidence. A style's id gives its first variant."""
    return json_reply(product_reply(shop.recommender.product(product_id)))


@router.patch("/products/{product_id:id}", status_code=202, response_model=Accepted)
def change_product(
    product_id: str,
    changes: Annotated[dict[str, Any], Body(examples=[{"availability": "out_of_stock"}, {"sale_price": "9.99 EUR"}])],
    _: Ingester,
    shop: Shop,
) -> Response:
    """Change some fields of a variant, or of all of a style's. `null` clears one."""
    return accepted(patch_product(shop.bench, product_id, changes))


@router.delete("/products/{product_id:id}", status_code=204)
def remove_product(product_id: str, _: Ingester, shop: Shop) -> None:
    """Delete a variant, or all of a style's."""
    delete_product(shop.bench, product_id)
