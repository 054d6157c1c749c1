"""Estimating how people behave from the moves that they made."""
