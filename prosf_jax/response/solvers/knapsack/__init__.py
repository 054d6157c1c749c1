"""The exact solver for additive scores: linear with counts and categories, or binned."""
