"""Runs migrations on the connection that `recsys_plugin.catalog.schema` hands over, inside its transaction."""

from alembic import context

from recsys_plugin.catalog.schema import VERSION_TABLE
from recsys_plugin.catalog.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
