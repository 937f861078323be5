"""Painting a pad with matplotlib. Only this package imports it."""
