import pytest


@pytest.fixture
def connection(shop_on_each_database):
    with shop_on_each_database.bench.database.write() as opened:
        yield opened
