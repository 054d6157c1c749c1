"""Searches that run on the host, on NumPy rows. Table jobs call them, and JAX solvers wrap them."""
