"""Getting a catalog in."""
