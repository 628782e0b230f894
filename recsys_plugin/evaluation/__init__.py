"""How good the tags are, and which labels would make them better."""
