import numpy as np

from recsys_plugin.search.bits import ConditionBits
from recsys_plugin.search.conditions import AllOf, Match


def test_bits_stay_right_and_bounded_however_often_prices_change():
    prices = np.arange(50)
    bits = ConditionBits(len(prices), lambda match, now: prices + now >= match.values[0])
    conditions = AllOf(tuple(Match("price", (least,)) for least in range(100)))
    for now in range(200):
        assert (bits.read(conditions, prices, now) == (prices[:, None] + now >= np.arange(100))).all()
    assert len(bits._words) < 100
