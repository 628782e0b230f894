"""Shopper profiles: who someone buys for, as age bands and genders alone."""
