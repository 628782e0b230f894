"""Each recipe is a function from a `Course` to its stages."""
