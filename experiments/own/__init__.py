"""This library's own experiments."""
