"""Settle what people wrote about who a product is for: overrides, the feed's fields, words and sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recsys_plugin.audience.fields import Field, read_field, read_gender_field
from recsys_plugin.audience.lexicon import MINORS, Lexicon
from recsys_plugin.audience.sizes import Certainty, bands_of, find_size, read_size
from recsys_plugin.audience.words import (
    Reading,
    certainty_needed,
    read_categories,
    read_tags,
    read_title,
    spans_minors_and_adults,
)
from recsys_plugin.domain import AGE_BANDS, AgeBand, Evidence, Gender, MonthRange, Product, Stated

_ADULT = frozenset({AgeBand.ADULT})
_TEEN = frozenset({AgeBand.TEEN})


@dataclass(frozen=True, slots=True)
class _Claim:
    """One place's word on the age."""

    cue: str
    age_bands: frozenset[AgeBand]
    evidence: Evidence = Evidence.WORDS
    months: MonthRange | None = None
    may_dispute: bool = True
    vague: bool = True  # where it spans all minors, it means "girls" and not a list of three bands


@dataclass(frozen=True, slots=True)
class _Source[Said: (Field, Reading)]:
    """A field or a piece of text, and what it says."""

    name: str
    text: str
    says: Said

    @property
    def cue(self) -> str:
        return _cue(self.name, self.text)


def read_stated(product: Product, lexicon: Lexicon) -> Stated:
    """What a product's fields, size, title, categories and tags say about its audience."""
    age_field = _Source("age_group", product.age_group, read_field(product.age_group, lexicon))
    gender_field = _Source("gender", product.gender, read_gender_field(product.gender, lexicon))
    words = [_Source("title", product.title, read_title(product.title, product.brand, lexicon))]
    if product.categories:
        reading = read_categories(product.categories, product.brand, lexicon)
        words.append(_Source("category", "; ".join(product.categories), reading))
    if product.tags:
        words.append(_Source("tags", ", ".join(product.tags), read_tags(product.tags, product.brand, lexicon)))

    claims = [
        _Claim(field.cue, field.says.age_bands, Evidence.FEED, field.says.months, vague=field.says.vague)
        for field in (age_field, gender_field)
        if field.says.age_bands
    ]
    claims += _size_claims(product, [source.says for source in words], claims, lexicon) + _word_claims(words)
    if age_field.says.all_ages and not any(claim.may_dispute for claim in claims):
        age = Stated(all_ages=True, age_evidence=Evidence.FEED, cues=(age_field.cue,))
    else:
        age = _settle_age(claims)
    return _with_gender_and_kind(age, [gender_field, age_field], words)


def unread_fields(product: Product, lexicon: Lexicon) -> list[str]:
    """A message for each `age_group` or `gender` value that means nothing to us."""
    fields = (
        ("age_group", product.age_group, "newborn, infant, toddler, kids, teen, adult or all ages"),
        ("gender", product.gender, "female, male or unisex"),
    )
    return [
        f"{_cue(name, value)} was not understood. Use {known}, or add the word in RECSYS_LEXICON_FOLDER."
        for name, text, known in fields
        for value in read_field(text, lexicon).unread
    ]


def share_between_variants(stated: Sequence[Stated]) -> list[Stated]:
    """One style's variants, each completed with what its siblings state."""
    if len(set(stated)) <= 1:
        return list(stated)
    aged = [variant for variant in stated if variant.age_evidence]
    style_age = _joint_age(aged) if aged else None
    if style_age and spans_minors_and_adults(style_age.age_bands):  # one for the whole family
        style_age = None
    disputed = [variant for variant in aged if variant.disputed]
    genders = {variant.gender for variant in stated if variant.gender}
    gender = next(iter(genders)) if len(genders) == 1 else None
    gender_evidence = _weakest([variant.gender_evidence for variant in stated])
    intimate = any(variant.intimate for variant in stated)

    def complete(variant: Stated) -> Stated:
        if style_age and not variant.age_evidence:
            variant = _with_age(variant, style_age)
        elif variant.age_bands == _ADULT and any(_age_cues(variant) == [other.cues[0]] for other in disputed):
            # A template's "adult" that one size gives away is as wrong where nothing else speaks for it.
            variant = _with_age(variant, _joint_age(disputed))
        if gender and not variant.gender:
            variant = replace(variant, gender=gender, gender_evidence=gender_evidence)
        return replace(variant, intimate=intimate)

    return [complete(variant) for variant in stated]


def overridden(stated: Stated, age_bands: frozenset[AgeBand], all_ages: bool, gender: Gender | None) -> Stated:
    """Apply a merchandiser's override, which is final for the age or the gender that it gives."""
    if age_bands or all_ages:
        bands = frozenset() if all_ages else age_bands
        months = stated.months if stated.months and bands_of(stated.months) & bands else None
        stated = replace(
            stated, age_bands=bands, all_ages=all_ages, age_evidence=Evidence.OVERRIDE, months=months, disputed=False
        )
    if gender:
        stated = replace(stated, gender=gender, gender_evidence=Evidence.OVERRIDE)
    return stated


def _cue(name: str, text: str) -> str:
    return f'{name} "{text if len(text) <= 120 else text[:119] + "…"}"'


def _size_claims(product: Product, readings: list[Reading], fields: list[_Claim], lexicon: Lexicon) -> list[_Claim]:
    for name, text, read in (("size", product.size, read_size), ("title", product.title, find_size)):
        size = read(text, lexicon)
        if not size or any(reading.not_ages for reading in readings[:2]):
            continue
        bands = bands_of(size.months)
        if size.certainty < Certainty.LIKELY:  # such a size narrows what is known, and never contradicts it
            known = [claim.age_bands for claim in fields] + [reading.age_bands for reading in readings]
            if not all(bands & others for others in known if others):
                continue
        if size.certainty >= certainty_needed(readings, fields[-1].age_bands if fields else frozenset()):
            return [_Claim(_cue(name, text), bands, months=size.months)]
    return []


def _word_claims(words: list[_Source[Reading]]) -> list[_Claim]:
    claims = [
        _Claim(source.cue, source.says.age_bands, may_dispute=source.name != "tags")
        for source in words
        if source.says.age_bands
    ]
    if len(claims) > 1 and claims[1].may_dispute and spans_minors_and_adults(claims[0].age_bands | claims[1].age_bands):
        return []  # "Girls run the world" filed under "Women": one of the two is a slogan or a slip
    return claims


def _with_gender_and_kind(age: Stated, fields: list[_Source[Field]], words: list[_Source[Reading]]) -> Stated:
    cues = list(age.cues)
    gender = evidence = None
    if field := next((field for field in fields if field.says.gender), None):
        gender, evidence = field.says.gender, Evidence.FEED
        cues += [] if field.cue in cues else [field.cue]
    elif source := next((source for source in words if source.says.gender), None):
        gender, evidence = source.says.gender, Evidence.WORDS
        cues += [] if source.cue in cues else [f"gender from {source.cue}"]
    intimate = [f"intimate from {source.cue}" for source in words if source.says.intimate]
    return replace(age, gender=gender, gender_evidence=evidence, intimate=bool(intimate), cues=(*cues, *intimate[:1]))


def _settle_age(claims: list[_Claim]) -> Stated:
    if not claims:
        return Stated()
    first, *others = claims
    bands, evidence, months, disputed, cues = first.age_bands, first.evidence, first.months, False, [first.cue]
    for claim in others:
        if bands & claim.age_bands:
            bands &= claim.age_bands
        elif bands == _ADULT and claim.age_bands == _TEEN and claim.may_dispute:
            bands = _TEEN  # feeds call everyone from 13 "adult"
        elif claim.may_dispute and (
            first.evidence is Evidence.FEED or spans_minors_and_adults(bands | claim.age_bands)
        ):
            disputed = True
            if _youngest(claim.age_bands) < _youngest(bands):
                bands, evidence = claim.age_bands, claim.evidence
        else:
            continue
        cues.append(claim.cue)
        months = claim.months or months
    if bands == MINORS and all(claim.vague for claim in claims if claim.age_bands == MINORS):
        bands -= _TEEN  # "girls" may be teens, but with a share of teen the product would pass among adults'
    months = months if months and bands_of(months) & bands else None
    return Stated(bands, age_evidence=evidence, months=months, disputed=disputed, cues=tuple(dict.fromkeys(cues)))


def _youngest(bands: frozenset[AgeBand]) -> int:
    return min(map(AGE_BANDS.index, bands))


def _age_cues(variant: Stated) -> list[str]:
    return [cue for cue in variant.cues if not cue.startswith(("gender ", "intimate "))]


def _weakest(evidence: list[Evidence | None]) -> Evidence | None:
    return max(filter(None, evidence), key=list(Evidence).index, default=None)


def _joint_age(variants: list[Stated]) -> Stated:
    bands = frozenset[AgeBand]().union(*(variant.age_bands for variant in variants))
    return Stated(
        age_bands=bands,
        all_ages=not bands,
        age_evidence=_weakest([variant.age_evidence for variant in variants]),
        disputed=any(variant.disputed for variant in variants),
        cues=tuple(f"another variant's {cue}" for cue in _age_cues(variants[0])),
    )


def _with_age(variant: Stated, age: Stated) -> Stated:
    return replace(
        variant,
        age_bands=age.age_bands,
        all_ages=age.all_ages,
        age_evidence=age.age_evidence,
        disputed=age.disputed,
        cues=variant.cues + age.cues,
    )
