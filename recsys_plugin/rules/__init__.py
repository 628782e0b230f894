"""Merchandising rules: what they can say, where they are kept, and what they ask of a request."""
