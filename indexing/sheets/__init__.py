"""Small tables that people fill in."""
