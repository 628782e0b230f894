"""The ways in: HTTP, the console and the command line."""
