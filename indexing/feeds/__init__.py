"""Reading product feeds. Each format maps its rows to records, and one normaliser turns records into products."""

from indexing.feeds.entries import Entry, FeedCutOffError, FeedOptions, UnreadRow
from indexing.feeds.feed import Feed, check_options, open_feed
from indexing.feeds.json_lines import read_record

__all__ = ["Entry", "Feed", "FeedCutOffError", "FeedOptions", "UnreadRow", "check_options", "open_feed", "read_record"]
