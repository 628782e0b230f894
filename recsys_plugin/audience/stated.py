"""Settle what people wrote about who a product is for: overrides, the feed's fields, words and sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recsys_plugin.audience.fields import read_field
from recsys_plugin.audience.lexicon import MINORS, Lexicon
from recsys_plugin.audience.sizes import Certainty, bands_of, find_size, read_size
from recsys_plugin.audience.words import (
    Reading,
    certainty_needed,
    common_gender,
    read_categories,
    read_tags,
    read_title,
    spans_minors_and_adults,
)
from recsys_plugin.domain import AGE_BANDS, AgeBand, Evidence, Gender, MonthRange, Product, Stated

_ADULT = frozenset({AgeBand.ADULT})
_TEEN = frozenset({AgeBand.TEEN})
_NOTHING = Reading()


@dataclass(frozen=True, slots=True)
class _Claim:
    """One place's word on the age."""

    cue: str
    age_bands: frozenset[AgeBand]
    evidence: Evidence = Evidence.WORDS
    months: MonthRange | None = None
    may_dispute: bool = True


def read_stated(product: Product, lexicon: Lexicon) -> Stated:
    """What a product's fields, size, title, categories and tags say about its audience."""
    age_field, gender_field = read_field(product.age_group, lexicon), read_field(product.gender, lexicon)
    words = [
        ("title", product.title, read_title(product.title, product.brand, lexicon)),
        ("category", "; ".join(product.categories), read_categories(product.categories, product.brand, lexicon)),
        (
            "tags",
            ", ".join(product.tags),
            read_tags(product.tags, product.brand, lexicon) if product.tags else _NOTHING,
        ),
    ]
    fields = [("gender", product.gender, gender_field), ("age_group", product.age_group, age_field)]
    claims = [
        _Claim(_cue(name, text), field.age_bands, Evidence.FEED, field.months)
        for name, text, field in reversed(fields)
        if field.age_bands
    ]
    claims += _size_claims(product, [reading for _, _, reading in words], claims, lexicon)
    mixed_title = words[0][2].mixed  # "for women and girls": where the shop files it settles nothing
    claims += [
        _Claim(_cue(name, text), reading.age_bands, may_dispute=name != "tags")
        for name, text, reading in words
        if reading.age_bands and not mixed_title
    ]
    age = _settle_age(claims, _cue("age_group", product.age_group) if age_field.all_ages else None)

    genders = [(field.gender, Evidence.FEED, name, text) for name, text, field in fields if field.gender]
    genders += [(reading.gender, Evidence.WORDS, name, text) for name, text, reading in words if reading.gender]
    cues = [*age.cues, *(_cue(name, text) for _, _, name, text in genders[:1])]
    intimate = [_cue(name, text) for name, text, reading in words if reading.intimate]
    gender, gender_evidence = genders[0][:2] if genders else (None, None)
    return Stated(
        *(age.age_bands, age.all_ages, age.age_evidence, gender, gender_evidence, age.months, age.disputed),
        intimate=bool(intimate),
        cues=tuple(dict.fromkeys(cues + intimate[:1])),
    )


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
    gendered = [variant for variant in stated if variant.gender]
    # A template's "adult" that one size gives away is as wrong on the sizes that give nothing away,
    # unless words confirm that the style comes in adults' sizes too.
    disputed = [variant for variant in aged if variant.disputed]
    confirmed = any(variant.age_bands == _ADULT and len(_age_cues(variant)) > 1 for variant in aged)
    disputed_cues = {variant.cues[0] for variant in disputed if not confirmed}
    intimate = any(variant.intimate for variant in stated)

    style_age = _joint_age(aged) if aged else None
    disputed_age = _joint_age(disputed) if disputed else None
    gender = common_gender(variant.gender for variant in gendered)
    gender_evidence = _weakest([variant.gender_evidence for variant in gendered])

    def complete(variant: Stated) -> Stated:
        if style_age and not variant.age_evidence:
            variant = _with_age(variant, style_age)
        elif disputed_age and variant.age_bands == _ADULT and disputed_cues.intersection(variant.cues):
            variant = _with_age(variant, disputed_age)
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
    if any(reading.not_ages for reading in readings):
        return []
    for name, text, read in (("size", product.size, read_size), ("title", product.title, find_size)):
        if size := read(text, lexicon):
            bands = bands_of(size.months)
            needed = certainty_needed(readings)
            if any(claim.age_bands <= MINORS for claim in fields):
                needed = Certainty.POSSIBLE
            if size.certainty is Certainty.POSSIBLE:  # such a size narrows what is known, and never contradicts it
                known = [claim.age_bands for claim in fields] + [reading.age_bands for reading in readings]
                if not all(bands & others for others in known if others):
                    continue
            if size.certainty >= needed:
                return [_Claim(_cue(name, text), bands, months=size.months)]
    return []


def _settle_age(claims: list[_Claim], all_ages_cue: str | None) -> Stated:
    if all_ages_cue:
        # Sellers put "all ages" on a romper as readily as on a lamp, and only a size shows which it is.
        sizes = [claim for claim in claims if claim.months]
        if not sizes:
            return Stated(all_ages=True, age_evidence=Evidence.FEED, cues=(all_ages_cue,))
        claims = [_Claim(all_ages_cue, frozenset(AGE_BANDS), Evidence.FEED), *sizes]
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
    if bands == MINORS and not (first.age_bands == MINORS and ";" in first.cue and evidence is Evidence.FEED):
        bands -= _TEEN  # "girls" may be teens, but with a share of teen the product would pass among adults'
    months = months if months and bands_of(months) & bands else None
    return Stated(bands, age_evidence=evidence, months=months, disputed=disputed, cues=tuple(cues))


def _youngest(bands: frozenset[AgeBand]) -> int:
    return min(map(AGE_BANDS.index, bands))


def _age_cues(variant: Stated) -> list[str]:
    return [cue for cue in variant.cues if not cue.startswith("gender ")]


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
