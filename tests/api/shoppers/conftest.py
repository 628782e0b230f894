import pytest

from tests.api.shoppers.scenes import stocked


@pytest.fixture
def shop(make_shop):
    return stocked(make_shop(shopper_photos=True))


@pytest.fixture
def client(shop):
    return shop.serve()
