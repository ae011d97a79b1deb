"""A study as tidy tables, with a codebook, a participant flow and a methods paragraph."""
