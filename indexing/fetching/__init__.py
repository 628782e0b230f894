"""Photos and feeds from the network, behind the address guard."""
