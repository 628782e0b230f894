"""The view that requests read, and the search through it."""
