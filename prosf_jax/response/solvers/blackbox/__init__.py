"""A search that only asks the model for scores."""
