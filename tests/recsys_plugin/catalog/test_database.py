from sqlalchemy import select

from recsys_plugin.catalog import database, leases, tables


def test_a_log_that_checkpoints_fell_behind_on_shrinks_with_the_next_write(shop, monkeypatch):
    monkeypatch.setattr(database, "_SQLITE_LOG_BYTES", limit := 100_000)
    catalog, log = shop.bench.database, shop.settings.home / "catalog.db-wal"

    def write():
        with catalog.write() as connection:
            leases.extend(connection, "lease", 1)

    with catalog.read() as reader:
        reader.execute(select(tables.shop)).all()
        for _ in range(30):
            write()
    assert log.stat().st_size > limit

    write()

    assert log.stat().st_size <= limit
