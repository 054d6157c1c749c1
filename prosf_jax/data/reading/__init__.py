"""From a file to typed columns. Nothing here imports JAX."""
