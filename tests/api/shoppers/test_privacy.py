"""A photo of over 1 MiB goes through real processes, and is then looked for wherever it could have been left."""

import base64
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from sqlalchemy import select

from recsys_plugin.catalog.tables import metadata, shoppers
from tests.api.shoppers.scenes import GIRL, audiences, portrait, stocked, use_stand_ins
from tests.support.servers import wait_until
from tests.support.shop import finished_job

PHOTO = portrait(GIRL, (900, 900))
SHOPPER, WORDS = "zelda-4711@example.com", "quixotic-anorak"
SENT_FIRST = 1_500_000


def spellings(secret):
    """As it is, in hexadecimal, as Python prints it, and in base64 from any offset."""
    in_base64 = (base64.b64encode(secret[skip:])[:-4] for skip in range(3))
    return [secret, secret.hex().encode(), repr(secret)[2:-1].encode(), *in_base64]


class Installation:
    def __init__(self, shop, redis):
        self.shop, self.redis, self.processes = shop, redis, []
        self.log = (shop.folder / "log").open("ab")

    def places(self):
        """Each place's name and content."""
        for file in [*self.shop.folder.rglob("*"), *self._open_files()]:
            with suppress(OSError):  # sockets, and files that have just gone
                if file.is_file():
                    yield str(file), file.read_bytes()
        with self.shop.bench.database.read() as connection:
            for table in metadata.sorted_tables:
                yield table.name, repr(connection.execute(select(table)).all()).encode()
        if self.redis:
            self.redis.client.config_set("rdbcompression", "no")
            self.redis.client.save()
            yield "the snapshot", (self.redis.folder / "dump.rdb").read_bytes()
            for key in self.redis.client.scan_iter():
                yield key, key + (self.redis.client.dump(key) or b"")

    def _open_files(self):
        """Through /proc, which also reaches a temporary file that has no name."""
        for process in map(psutil.Process, (each.pid for each in self.processes)):
            for each in (process, *process.children(recursive=True)):
                with suppress(OSError):
                    yield from Path(f"/proc/{each.pid}/fd").iterdir()

    def holding(self, *secrets):
        needles = [spelling for secret in secrets for spelling in spellings(secret)]
        return [name for name, content in self.places() if any(needle in content for needle in needles)]

    def leaks(self):
        pieces = (PHOTO[at : at + 24] for at in (5000, 1_200_000, len(PHOTO) - 5000))
        return self.holding(*pieces, SHOPPER.encode(), WORDS.encode())

    def post_slowly(self, client, path):
        """Looks for the photo while most of it has arrived."""

        def form():
            yield (
                b'--edge\r\nContent-Disposition: form-data; name="photo"; filename="a.png"\r\n\r\n' + PHOTO[:SENT_FIRST]
            )
            time.sleep(0.3)
            assert self.leaks() == []
            yield PHOTO[SENT_FIRST:] + b"\r\n--edge--\r\n"

        return client.post(path, content=form(), headers={"Content-Type": "multipart/form-data; boundary=edge"})


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
@pytest.mark.parametrize("mode", ["sqlite and a pipe", "postgresql and redis"])
def test_a_photo_is_found_nowhere_and_an_erased_shopper_is_gone(mode, request, make_shop, monkeypatch):
    redis = request.getfixturevalue("redis_server") if "redis" in mode else None
    database = {"database_url": request.getfixturevalue("postgresql").new_database()} if redis else {}
    home = stocked(make_shop(**database)).settings.home
    shop = make_shop(shopper_photos=True, **database, **({"broker_url": redis.url} if redis else {}))
    home.replace(shop.settings.home)
    use_stand_ins(monkeypatch)
    (shop.folder / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(shop.folder / "tmp"))
    everything = Installation(shop, redis)
    with everything.log as log:
        server, client = shop.start_server(stdout=log, stderr=log)
        everything.processes.append(server)

        queued = everything.post_slowly(client, f"/v1/shoppers/{SHOPPER}/photos")
        if redis:  # no worker runs yet, so the photo is waiting in Redis
            (key,) = wait_until(lambda: redis.client.keys("*question*"))
            assert (redis.client.strlen(key) > len(PHOTO) > 2**20, 0 < redis.client.ttl(key) <= 240) == (True, True)
            assert everything.leaks() == []
            everything.processes.append(shop.start("worker", "--queue", "interactive", stdout=log, stderr=log))
    assert finished_job(client, queued)["state"] == "done"
    found = everything.post_slowly(client, f"/v1/search/photo?q={WORDS}&shopper_id={SHOPPER}&limit=3")
    assert audiences(found) <= {"kids-female", "kids-male"}
    assert found.json()["people"][0]["age_band"] == "child"
    assert client.post("/v1/search/photo", content=PHOTO[:SENT_FIRST]).status_code == 422
    assert everything.leaks() == []

    with shop.bench.database.read() as connection:
        digest = connection.scalar(select(shoppers.c.digest)).encode()
    assert everything.holding(digest)  # so the search does find what is there
    assert client.delete(f"/v1/shoppers/{SHOPPER}").status_code == 204
    assert everything.holding(digest, SHOPPER.encode()) == []
    assert not (redis and (redis.client.keys("*question*") or redis.client.keys("*answer*")))
