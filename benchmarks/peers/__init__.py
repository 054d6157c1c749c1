"""Agents a second, beside other libraries. Each side has its best batch size, and every core."""

from benchmarks.peers.cases import COLUMNS, run

__all__ = ["COLUMNS", "run"]
