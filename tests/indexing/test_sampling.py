import tracemalloc

from indexing.feeds.entries import Entry
from indexing.intake.sampling import sample_entries
from recsys_plugin.domain import Problem, Product


def entries(styles, sizes="SML"):
    return (Entry(None, Product(f"{style}-{size}", str(style)), frozenset()) for size in sizes for style in styles)


def ids(feed, count):
    return [entry.product.id for entry in sample_entries(feed, count)]


def test_scattered_variants_come_whole_and_in_order_from_across_the_feed():
    chosen = ids(entries(range(1000)), 50)
    styles = sorted({int(id_[:-2]) for id_ in chosen})
    assert len(styles) == 50
    assert chosen == [entry.product.id for entry in entries(styles)]
    assert {style // 250 for style in styles} == {0, 1, 2, 3}


def test_the_choice_ignores_order_and_grows_with_the_sample():
    assert set(ids(entries(range(300)), 20)) == set(ids(entries(range(299, -1, -1)), 20))
    assert set(ids(entries(range(300)), 20)) < set(ids(entries(range(300)), 40))


def test_a_small_feed_and_its_problems_pass_whole():
    feed = [Problem("bad row", 1), *entries(range(3))]
    assert list(sample_entries(feed, 500)) == feed


def test_memory_does_not_grow_with_the_feed():
    tracemalloc.start()
    ids(entries(range(20_000), "S"), 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000
