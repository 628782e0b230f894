"""Alembic migrations, installed as `recsys_plugin_migrations`."""
