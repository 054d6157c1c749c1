"""Summaries, and how they are shown: in a terminal, as a page and as charts."""
