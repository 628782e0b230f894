from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from indexing.intake import seen

IDS = "abcdefgh"


@given(st.lists(st.tuples(st.sampled_from(IDS), st.integers(0, 2**32 - 1)), min_size=10))
def test_it_remembers_as_a_dict_does(puts):
    ids, expected = seen.SeenIds(), {}
    with patch.object(seen, "_RECENT_IDS", 3):
        for id_, number in puts:
            ids.put(id_, number)
            expected[id_] = number
            assert [ids.get(each) for each in IDS] == [expected.get(each) for each in IDS]
