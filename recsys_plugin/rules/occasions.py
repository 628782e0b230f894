"""The `when` of every rule as tables, so that one request tests them all at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from recsys_plugin.audience.fit import Wearer
from recsys_plugin.domain import AGE_BANDS, GENDERS, Bools
from recsys_plugin.rules.definition import WEEKDAYS, When
from recsys_plugin.rules.targets import Target
from recsys_plugin.search.conditions import AllOf
from recsys_plugin.search.view import Place


@dataclass(frozen=True, slots=True)
class Occasion:
    """What a rule's `when` is tested against."""

    viewed: Place | None
    wearers: Sequence[Wearer]
    placement: str | None
    now: float


def column(holds: Sequence[object]) -> Bools:
    return np.array([bool(each) for each in holds], np.bool_)


class Whens:
    """Each table has an entry for each rule."""

    def __init__(self, whens: Sequence[When]) -> None:
        self.pages = AllOf(tuple(Target.of(when.products, when.viewed).fixed for when in whens))
        self._needs_viewed = column([when.products or when.viewed for when in whens])
        self._ages = {
            band: column([not when.age_band or band in when.age_band for when in whens]) for band in (*AGE_BANDS, None)
        }
        self._genders = {
            gender: column([not when.gender or gender in when.gender for when in whens]) for gender in (*GENDERS, None)
        }
        self._anywhere = column([not when.placement for when in whens])
        self._placed: dict[str, Bools] = defaultdict(self._anywhere.copy)
        self._open_days: dict[str, Bools] = defaultdict(lambda: np.ones((len(WEEKDAYS), len(whens)), np.bool_))
        for number, when in enumerate(whens):
            for placement in when.placement:
                self._placed[placement.casefold()][number] = True
            if when.weekdays:
                self._open_days[when.time_zone][:, number] = [day in when.weekdays for day in WEEKDAYS]
        self._starts, self._ends = np.array([when.period for when in whens], np.float64).reshape(-1, 2).T.copy()

    def hold(self, occasion: Occasion) -> Bools:
        holds: Bools = (self._starts <= occasion.now) & (occasion.now < self._ends)
        holds &= self._placed.get((occasion.placement or "").strip().casefold(), self._anywhere)
        for zone, days in self._open_days.items():
            holds &= days[datetime.fromtimestamp(occasion.now, ZoneInfo(zone)).weekday()]
        holds &= np.logical_or.reduce(
            [self._ages[wearer.age_band] & self._genders[wearer.likely_gender] for wearer in occasion.wearers]
        )
        if (viewed := occasion.viewed) is None:
            holds &= ~self._needs_viewed
        elif self._needs_viewed.any():
            holds &= viewed.segment.meeting_each(self.pages, np.array([viewed.variant]), occasion.now)[0]
        return holds
