"""The one query path, which HTTP, the console, the command line and Python all call."""

from recsys_plugin.recommender.options import AudienceOptions, FilterOptions, ListOptions
from recsys_plugin.recommender.recommender import Recommender

__all__ = ["AudienceOptions", "FilterOptions", "ListOptions", "Recommender"]
