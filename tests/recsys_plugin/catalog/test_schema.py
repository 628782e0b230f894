from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select, text

from recsys_plugin.catalog import schema, tables
from recsys_plugin.catalog.database import Database
from recsys_plugin.errors import ConflictError, DatabaseUnavailableError, InvalidInputError
from tests.support.servers import free_port


def test_the_migrations_make_the_tables_and_end_at_the_named_revision(shop_on_each_database):
    with shop_on_each_database.bench.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
        assert ScriptDirectory.from_config(schema.alembic_config(connection)).get_heads() == [schema.REVISION]
        assert context.get_current_revision() == schema.REVISION


def test_starting_together_migrates_once(shop_on_each_database):
    def count_shops(_):
        with Database(shop_on_each_database.settings) as database, database.read() as connection:
            return connection.scalar(select(func.count()).select_from(tables.shop))

    assert list(ThreadPoolExecutor(4).map(count_shops, range(4))) == [1] * 4


def test_a_database_from_a_newer_release_is_refused(shop_on_each_database):
    with shop_on_each_database.bench.database.write() as connection:
        connection.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(ConflictError, match="newer release"):
        Database(shop_on_each_database.settings)


def test_a_wrong_database_url_is_explained_without_its_password(make_shop):
    with pytest.raises(InvalidInputError, match="postgresql://"):
        Database(make_shop(database_url="mysql://shop:secret@127.0.0.1/shop").settings)
    with pytest.raises(DatabaseUnavailableError) as raised:
        Database(make_shop(database_url=f"postgresql://shop:secret@127.0.0.1:{free_port()}/shop").settings)
    assert "secret" not in str(raised.value)
