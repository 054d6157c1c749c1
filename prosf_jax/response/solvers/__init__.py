"""The built-in implementations of `Solver`."""
