"""From a feed's entries to products in the catalog."""
