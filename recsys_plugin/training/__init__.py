"""Training a people model on a shop's own photos: one loader, one loop, and a file for each recipe."""
