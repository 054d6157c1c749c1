"""The data sets that can be loaded by name."""
