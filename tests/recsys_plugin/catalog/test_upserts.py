from itertools import permutations

from recsys_plugin.catalog.changes import shop_state, styles_changed_since
from recsys_plugin.catalog.overrides import current_overrides, set_overrides
from recsys_plugin.catalog.styles import read_photo_states
from recsys_plugin.catalog.upserts import retire
from recsys_plugin.domain import AgeBand, Product
from tests.recsys_plugin.catalog.writing import live, patch, whole, write


def test_only_what_changed_is_logged(connection):
    write(connection, 1, whole("a"), whole("b"))
    before = shop_state(connection).sequence

    done = write(connection, 2, whole("a"), whole("b", price=5), whole("c"))

    assert (done.added, done.changed, done.unchanged) == (1, 1, 1)
    assert sorted(styles_changed_since(connection, before)) == ["b", "c"]


def test_an_older_revision_never_overwrites_or_resurrects(connection):
    write(connection, 1, whole("changed"), whole("confirmed"), whole("deleted"))
    write(connection, 3, whole("changed", title="new"), whole("confirmed"))
    retire(connection, ["deleted"], 3)

    done = write(connection, 2, *(whole(id_, title="stale") for id_ in ("changed", "confirmed", "deleted")))

    assert done.unchanged == 3
    assert {id_: product.title for id_, product in live(connection).items()} == {"changed": "new", "confirmed": ""}
    assert retire(connection, ["changed"], 2) == 0
    assert write(connection, 4, whole("deleted")).added == 1


def test_whole_and_partial_writes_end_the_same_in_any_order(connection):
    for number, order in enumerate(permutations(range(4))):
        id_ = f"p{number}"
        write(connection, 1, whole(id_, title="first", price=1))
        writes = [
            patch(id_, brand="lost to the feed"),
            whole(id_, title="second", price=2, in_stock=False, custom={"a": "1"}),
            patch(id_, price=3, in_stock=True),  # the stock is as it was, which counts too
            patch(id_, price=4, custom={"b": "2"}),
        ]
        for at in order:
            write(connection, at + 2, writes[at], overtakes=True)

        assert live(connection)[id_] == Product(id_, id_, title="second", price=4, custom={"a": "1", "b": "2"}), order
        assert len(read_photo_states(connection, id_)) == 1


def test_a_partial_write_cannot_make_a_product(connection):
    done = write(connection, 1, patch("new", price=1))
    assert (live(connection), [problem.product_id for problem in done.problems]) == ({}, ["new"])


def test_an_override_survives_rewriting_regrouping_and_retiring(connection):
    write(connection, 1, whole("a", "old"))
    set_overrides(connection, {"old": (AgeBand.CHILD, None)}, "merchandiser")

    write(connection, 2, whole("a", "new", age_group="adult"))
    retire(connection, ["a"], 3)
    write(connection, 4, whole("a", "new"))

    override = current_overrides(connection, ["new"])["new"]
    assert (override.age_band, override.author) == (AgeBand.CHILD, "merchandiser")
