"""Tree ensembles, read from the libraries that fit them."""
