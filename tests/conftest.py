import os
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import FileServer, PostgreSQL, Redis
from tests.support.shop import Shop

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("RECSYS_")]:
    del os.environ[name]  # never a developer's own catalog


def pytest_make_parametrize_id(val, argname):
    """Bytes can hold a timestamp, and parallel runs must agree on every test's name."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def make_shop(tmp_path):
    """Each call gives a shop with a folder of its own, and these settings."""
    shops = []

    def make(**values):
        shops.append(Shop(tmp_path / f"shop-{len(shops)}", **{"allow_hosts": ("127.0.0.1",), **values}))
        return shops[-1]

    yield make
    for made in reversed(shops):
        made.close()


@pytest.fixture
def shop(make_shop):
    return make_shop()


@pytest.fixture(params=["sqlite", "postgresql"])
def shop_on_each_database(request, make_shop):
    if request.param == "sqlite":
        return make_shop()
    return make_shop(database_url=request.getfixturevalue("postgresql").new_database())


@pytest.fixture(params=["cpu", "cuda"])
def each_device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture(scope="session")
def postgresql():
    with closing(PostgreSQL()) as server:
        yield server


@pytest.fixture
def redis_server(tmp_path_factory):
    server = Redis(tmp_path_factory.mktemp("redis"))
    yield server
    server.stop()


@pytest.fixture
def file_server():
    with closing(FileServer()) as server:
        yield server


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A value for the `encoder` setting: real open_clip with random weights, for tests that start processes."""
    from tests.recsys_plugin.vision.tiny_encoder import save_tiny_encoder

    return save_tiny_encoder(tmp_path_factory.mktemp("tiny-encoder"))
