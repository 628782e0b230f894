import json
import stat
import zipfile

import pytest
from sqlalchemy import Column, Integer, Table, select, text

from indexing import ingest
from recsys_plugin import backup
from recsys_plugin.backup import back_up, restore
from recsys_plugin.catalog import schema, tables
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.overrides import set_overrides
from recsys_plugin.domain import AgeBand
from recsys_plugin.errors import ConflictError, InvalidInputError
from recsys_plugin.keys import revoke_key
from recsys_plugin.shoppers.profile import StatedPerson
from tests.api.in_process import command
from tests.indexing.pipeline.stock import live_ids, read, rows
from tests.recsys_plugin.rules.showroom import rule, save
from tests.support.servers import wait_until

FEED = [*rows(12, "kid", age_group="kids"), *rows(12, "adult", age_group="adult"), *rows(6, "größe/"), {"id": ""}]


def override(shop, style_id, age_band):
    with shop.bench.database.write() as connection:
        set_overrides(connection, {style_id: (age_band, None)}, "tester")


def furnished(shop):
    shop.ingest(FEED)
    override(shop, "adult1", AgeBand.CHILD)
    save(shop, rule("hide", products=["kid3"]))
    shop.recommender.profiles.state("shopper-1", [StatedPerson(AgeBand.CHILD, None)])
    return shop


def lists_of(shop):
    return {id_: shop.recommender.similar(id_) for id_ in live_ids(shop)}


def dump(shop, *, without=(tables.leases,)):
    return {
        name: sorted(map(repr, read(shop, select(table))))
        for name, table in tables.metadata.tables.items()
        if table not in without
    }


@pytest.fixture
def file(tmp_path):
    return tmp_path / "shop.backup"


def test_a_shop_moves_to_postgresql_and_back_with_the_same_lists(make_shop, postgresql, file):
    first, second, third = furnished(make_shop()), make_shop(database_url=postgresql.new_database()), make_shop()
    renewed = (tables.leases, tables.shop, tables.heads)
    for source, target in ((first, second), (second, third)):
        assert back_up(source.bench.database, file, with_profiles=True).products == 30
        restore(target.bench.database, file)
        assert dump(target, without=renewed) == dump(first, without=renewed)
        assert lists_of(target) == lists_of(first)
    for target in (second, third):  # new rows need PostgreSQL's sequences
        assert ingest(first.folder / "feed.csv", target.settings, models=target.models).unchanged == 30
        override(target, "adult2", AgeBand.CHILD)
        assert target.encoder.embedded == 0


def test_the_file_is_private_and_holds_no_profile_unless_asked(make_shop, file):
    shop, empty = furnished(make_shop()), make_shop()
    assert json.loads(command(shop, "backup", str(file), "--json").stdout)["products"] == 30
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not {"shoppers.arrows", "leases.arrows", "shopper_uploads.arrows"} & set(zipfile.ZipFile(file).namelist())
    assert "30 products and 0 shopper profiles" in command(empty, "restore", str(file)).stdout
    assert empty.recommender.profiles.get("shopper-1") is None


def test_a_backup_is_one_moment_of_a_running_shop(shop_on_each_database, make_shop, file, monkeypatch):
    shop, write_table = furnished(shop_on_each_database), backup._write_table
    before = lists_of(shop)

    def write_meanwhile(connection, table, archive):
        override(shop, "kid1", AgeBand.ADULT)
        return write_table(connection, table, archive)

    monkeypatch.setattr(backup, "_write_table", write_meanwhile)
    back_up(shop.bench.database, file)
    restore((restored := make_shop()).bench.database, file)
    assert lists_of(restored) == before


def test_a_failed_backup_leaves_the_last_one_and_no_other_file_is_replaced(shop, file, monkeypatch):
    back_up(furnished(shop).bench.database, file)
    last = file.read_bytes()
    with pytest.raises(ConflictError, match="not a backup"):
        back_up(shop.bench.database, shop.settings.home / "catalog.db")

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(backup, "_write_table", full)
    with pytest.raises(InvalidInputError, match="No space left"):
        back_up(shop.bench.database, file)
    assert file.read_bytes() == last
    assert not list(file.parent.glob(".backup-*"))


def test_a_running_server_follows_a_forced_restore_and_revoked_keys_stay_revoked(shop_on_each_database, file):
    shop = furnished(shop_on_each_database)
    leaked, client, before = shop.key("server"), shop.serve(), shop.similar_ids("kid0", limit=30)
    back_up(shop.bench.database, file)
    with shop.bench.database.write() as connection:
        revoke_key(connection, leaked)
    for id_ in before[:3]:
        client.delete(f"/v1/products/{id_}").raise_for_status()

    def served():
        return {item["id"] for item in client.get("/v1/products/kid0/similar?limit=30").json()["items"]}

    wait_until(lambda: before[2] not in served())
    with pytest.raises(ConflictError, match="--force"):
        restore(shop.bench.database, file)
    restore(shop.bench.database, file, force=True)
    wait_until(lambda: served() >= set(before[:3]))
    assert client.get("/v1/jobs", headers={"Authorization": f"Bearer {leaked}"}).status_code == 401
    assert shop.recommender.profiles.get("shopper-1")


def with_manifest(file, **changes):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(changed := file.with_name("changed"), "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, json.dumps(json.loads(data) | changes) if name == "manifest.json" else data)
    return changed


def test_a_damaged_cut_or_newer_file_changes_nothing(shop_on_each_database, file):
    shop = furnished(shop_on_each_database)
    manifest = back_up(shop.bench.database, file)
    override(shop, "kid1", AgeBand.ADULT)
    whole, before, bad = file.read_bytes(), dump(shop), file.with_name("bad")
    middle = len(whole) // 2
    for data in (b"", b"id,title\n", whole[:middle], whole[:-1], whole[:middle] + b"damage" + whole[middle + 6 :]):
        bad.write_bytes(data)
        with pytest.raises(InvalidInputError, match="damaged, cut short"):
            restore(shop.bench.database, bad, force=True)
    with pytest.raises(InvalidInputError, match="damaged"):  # found only after other tables were replaced
        restore(shop.bench.database, with_manifest(file, rows=manifest.rows | {"vectors": 10**6}), force=True)
    for newer in ({"format": backup.FORMAT + 1, "rows": "changed"}, {"revision": "9999"}):
        with pytest.raises(ConflictError, match="newer release"):
            restore(shop.bench.database, with_manifest(file, **newer), force=True)
    assert dump(shop) == before


def test_a_table_added_later_is_carried(make_shop, file, request):
    source, target = make_shop(), make_shop()
    later = Table("later", tables.metadata, Column("id", Integer, primary_key=True))
    request.addfinalizer(lambda: tables.metadata.remove(later))
    for shop, ids in ((source, [7]), (target, [])):
        with shop.bench.database.write() as connection:
            later.create(connection)
            for id_ in ids:
                connection.execute(later.insert().values(id=id_))
    back_up(source.bench.database, file)
    restore(target.bench.database, file)
    assert read(target, select(later)) == [(7,)]


def test_a_database_from_a_newer_release_is_left_untouched(shop_on_each_database):
    shop = furnished(shop_on_each_database)
    with shop.bench.database.write() as connection:
        connection.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))
    before = dump(shop)
    with pytest.raises(ConflictError, match="newer release"):
        Database(shop.settings)
    assert dump(shop) == before
    assert read(shop, text(f"SELECT version_num FROM {schema.VERSION_TABLE}")) == [("9999",)]


def test_processes_that_start_at_once_migrate_once(shop_on_each_database):
    shop, homes = shop_on_each_database, ("home", "another machine")
    apart = [{"RECSYS_HOME": str(shop.folder / home)} if shop.settings.database_url else {} for home in homes]
    processes = [shop.start("keys", "list", env=shop.environment | more) for more in apart]
    assert [process.wait(120) for process in processes] == [0, 0]
    assert len(read(shop, select(tables.shop))) == 1
