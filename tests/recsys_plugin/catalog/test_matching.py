from sqlalchemy import select

from recsys_plugin.catalog.matching import one_of
from recsys_plugin.catalog.tables import products

IDS = ["00123", "123", "1e3", "true", 'a"b', "a\\b", "a,b", "платье 👗"]


def test_ids_match_as_the_text_that_they_are(shop_on_each_database):
    shop_on_each_database.ingest([{"id": id_, "image_link": ""} for id_ in IDS])

    with shop_on_each_database.bench.database.read() as connection:
        for wanted in ([], IDS, *([id_] for id_ in IDS)):
            found = connection.scalars(select(products.c.id).where(one_of(products.c.id, wanted)))
            assert sorted(found) == sorted(wanted)
