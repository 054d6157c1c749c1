"""`python -m prosf_jax` is the `prosf` command."""

from prosf_jax.app.cli import app

app(prog_name="prosf")
