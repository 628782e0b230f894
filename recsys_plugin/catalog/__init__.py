"""The database: tables, upserts and the change log."""
