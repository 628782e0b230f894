"""The terms of one request: its guard, the rules that apply, and what an item must meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from recsys_plugin.audience.fit import Guard, Mismatch, Wearer
from recsys_plugin.domain import AgeBand, Strictness
from recsys_plugin.recommender.options import AudienceOptions
from recsys_plugin.recommender.results import Reason, Removal, RuleRef
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.rules.definition import Action
from recsys_plugin.rules.occasions import Occasion
from recsys_plugin.rules.plan import Plan
from recsys_plugin.search.conditions import IN_STOCK, SEXUAL_CONTENT, AllOf, Condition, Not
from recsys_plugin.search.view import Place

_NO_SEXUAL_CONTENT = Not(SEXUAL_CONTENT)

_MISMATCHES = {
    Mismatch.AGE: (Reason.AGE, "Made for another age: {age}."),
    Mismatch.GENDER: (Reason.GENDER, "Made for another gender: {gender}."),
    Mismatch.INTIMATE: (Reason.INTIMATE, "Underwear, swimwear and nightwear never cross between minors and adults."),
    Mismatch.UNCONFIRMED: (Reason.UNCONFIRMED, "Its audience is a guess, and this list shows confirmed items only."),
}
_FAILURES = {
    Reason.OUT_OF_STOCK: "Out of stock, or not published.",
    Reason.SEXUAL_CONTENT: "The feed flags it as sexual content.",
    Reason.FILTERED: "Does not meet the request's filters.",
    Reason.HIDDEN: "Hidden by the rule “{rule}”.",
    Reason.ONLY: "Not among what the rule “{rule}” keeps.",
}


@dataclass(frozen=True)
class Terms:
    guard: Guard
    plan: Plan
    viewed: Place | None
    now: float
    hurdles: dict[Reason, list[Condition]]  # in the order in which they are reported

    @classmethod
    def of(
        cls,
        rules: RuleBook,
        options: AudienceOptions,
        wearers: tuple[Wearer, ...],
        viewed: Place | None,
        filters: Sequence[Condition] = (),
        default_strictness: Strictness = Strictness.STANDARD,
    ) -> Self:
        now = options.now()
        plan = Plan.of(rules, Occasion(viewed, wearers, options.placement, now))
        strictness, filter_gender = plan.guard_settings()
        guard = Guard(
            wearers,
            options.strictness or strictness or default_strictness,
            filter_gender is not False if options.filter_gender is None else options.filter_gender,
            beside_intimate=viewed is not None and bool(viewed.segment.block.tags.intimate[viewed.row]),
        )
        hurdles: dict[Reason, list[Condition]] = {
            Reason.HIDDEN: plan.conditions(Action.HIDE),
            Reason.SEXUAL_CONTENT: [] if _allows_sexual_content(options, wearers, viewed) else [_NO_SEXUAL_CONTENT],
            Reason.OUT_OF_STOCK: [IN_STOCK],
            Reason.FILTERED: list(filters),
            Reason.ONLY: plan.conditions(Action.ONLY),
        }
        return cls(guard, plan, viewed, now, hurdles)

    def condition(self, *waived: Reason) -> AllOf:
        return AllOf(tuple(part for reason, parts in self.hurdles.items() if reason not in waived for part in parts))

    def rule(self, number: int) -> RuleRef:
        rule = self.plan.book.rules[number]
        return RuleRef(rule.id, rule.definition.name, rule.definition.action)

    def mismatch_removal(self, id_: str, place: Place, mismatch: int) -> Removal:
        reason, detail = _MISMATCHES[Mismatch(mismatch)]
        age_band, gender = place.audience
        return Removal(id_, reason, detail.format(age=age_band or "unknown", gender=gender or "unknown"))

    def hurdle_removal(self, id_: str, place: Place, *waived: Reason) -> Removal | None:
        """The first hurdle that this variant fails."""
        for reason, parts in self.hurdles.items():
            if reason not in waived and not all(
                place.segment.variants_meeting(part, self.now)[place.variant] for part in parts
            ):
                rule = self._rule_behind(reason, place)
                return Removal(id_, reason, _FAILURES[reason].format(rule=rule and rule.name), rule=rule)
        return None

    def _rule_behind(self, reason: Reason, place: Place) -> RuleRef | None:
        if reason not in (Reason.HIDDEN, Reason.ONLY):
            return None
        hides, matched = reason is Reason.HIDDEN, self.plan.matches([place])[0]
        numbers = self.plan.numbers(Action.HIDE if hides else Action.ONLY)
        return next(self.rule(number) for number in numbers if matched[number] == hides)


def _allows_sexual_content(options: AudienceOptions, wearers: Sequence[Wearer], viewed: Place | None) -> bool:
    if options.include_adult:
        return not any(wearer.is_minor for wearer in wearers)
    beside_another = viewed is not None and bool(viewed.segment.block.offers.adult[viewed.variant])
    return beside_another and all(wearer.age_band is AgeBand.ADULT for wearer in wearers)
