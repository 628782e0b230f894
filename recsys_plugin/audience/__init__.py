"""From numbers and words to who a product is for."""
