"""What the bulk tasks do to stored photos: embed, tag people, refit, retag and reindex."""
