"""Scorecards as people keep them in tables."""
