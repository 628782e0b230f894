"""The tags and the lists as files for other systems."""
