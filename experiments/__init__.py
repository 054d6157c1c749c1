"""Seeded experiments on real data. Each prints its table and writes its numbers."""
