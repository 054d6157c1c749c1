"""Measuring gaming in real applications, by the hole below the cutoff and the pile past it."""
