"""A small clothes shop, drawn with code, for the demo and for tests."""

from indexing.sample_shop.comparison import Card, comparison_picture
from indexing.sample_shop.feed import draw_shop
from indexing.sample_shop.styles import FEATURED_ID, SampleStyle, sample_styles

__all__ = ["FEATURED_ID", "Card", "SampleStyle", "comparison_picture", "draw_shop", "sample_styles"]
