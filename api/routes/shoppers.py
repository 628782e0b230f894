"""Shopper profiles."""

from dataclasses import dataclass
from typing import Literal, Self

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator
from starlette.concurrency import run_in_threadpool

from api.routes.feeds import Accepted, accepted
from api.routes.search import PHOTO_BODY, read_photo
from api.services import Shop, ShopperKeeper, json_reply
from recsys_plugin.domain import AgeBand, Gender
from recsys_plugin.errors import NotFoundError
from recsys_plugin.shoppers.profile import MAX_PEOPLE, Member, Profile, StatedPerson

router = APIRouter(tags=["Shoppers"])

Source = Literal["stated", "photo"]


class PersonBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    age_band: AgeBand | None = None
    gender: Gender | None = Field(None, description="`unisex` removes no gender.")


class ProfileBody(PersonBody):
    """One person as `age_band` and `gender`, or several as `people`."""

    people: list[PersonBody] | None = Field(
        None, max_length=MAX_PEOPLE, description="Empty, it clears what was stated."
    )

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.people is not None and (self.age_band or self.gender):
            raise ValueError("give age_band and gender for one person, or `people`, not both")
        if not all(person.age_band or person.gender for person in self.everyone()):
            raise ValueError("give each person an age_band, a gender, or both")
        return self

    def everyone(self) -> list[PersonBody]:
        return [self] if self.people is None else self.people


@dataclass(frozen=True, slots=True)
class PersonReply:
    age_band: AgeBand | None
    gender: Gender | None
    age_from: Source | None
    gender_from: Source | None
    photos: int


@dataclass(frozen=True, slots=True)
class ProfileReply:
    id: str
    age_band: AgeBand | None  # the first person's
    gender: Gender | None
    people: list[PersonReply]  # whom lists are for
    from_photos: list[PersonReply]  # all that photos have left in the profile, even where what is stated beats it
    expires_at: float


def _person(member: Member) -> PersonReply:
    age_band, gender = member.wearer.age_band, member.wearer.likely_gender
    return PersonReply(
        age_band,
        gender,
        _source(member.stated.age_band, age_band),
        _source(member.stated.gender, gender),
        member.photos,
    )


def _source(stated: str | None, settled: str | None) -> Source | None:
    return "stated" if stated else "photo" if settled else None


def _reply(shopper_id: str, profile: Profile) -> Response:
    people, seen = ([*map(_person, each.members())] for each in (profile, Profile(inferred=profile.inferred)))
    first = (people[0].age_band, people[0].gender) if people else (None, None)
    reply = json_reply(ProfileReply(shopper_id, *first, people, seen, profile.expires_at))
    reply.headers["Cache-Control"] = "no-store"
    return reply


@router.post("/shoppers/{shopper_id:id}/photos", status_code=202, response_model=Accepted, openapi_extra=PHOTO_BODY)
async def add_shopper_photo(request: Request, shopper_id: str, _: ShopperKeeper, shop: Shop) -> Response:
    """Add the age band and apparent gender of a photo's main person to a profile. The photo is not kept.

    Refused unless `RECSYS_SHOPPER_PHOTOS=true`.
    """
    shop.shopper_photos.check_allowed()  # before the photo is even read
    return accepted(await run_in_threadpool(shop.shopper_photos.submit, shopper_id, await read_photo(request)))


@router.get("/shoppers/{shopper_id:id}", response_model=ProfileReply)
def get_shopper(shopper_id: str, _: ShopperKeeper, shop: Shop) -> Response:
    """What is known of a shopper."""
    if (profile := shop.recommender.profiles.get(shopper_id)) is None:
        raise NotFoundError("This shopper has no profile. It was never made, has expired, or was erased.")
    return _reply(shopper_id, profile)


@router.put("/shoppers/{shopper_id:id}", response_model=ProfileReply)
def put_shopper(shopper_id: str, body: ProfileBody, _: ShopperKeeper, shop: Shop) -> Response:
    """Say who a shopper buys for. This replaces what was stated before, and beats what photos have shown."""
    people = [StatedPerson(person.age_band, person.gender) for person in body.everyone()]
    return _reply(shopper_id, shop.recommender.profiles.state(shopper_id, people))


@router.delete("/shoppers/{shopper_id:id}", status_code=204)
def erase_shopper(shopper_id: str, _: ShopperKeeper, shop: Shop) -> None:
    """Erase a profile, and drop its photos that still wait. An unknown shopper is no error."""
    shop.recommender.profiles.erase(shopper_id)
