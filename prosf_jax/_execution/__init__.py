"""Blocks, padding, devices and processes, wrapped around pure functions of rows."""
