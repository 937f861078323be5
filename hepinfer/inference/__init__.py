"""Tests, limits and intervals."""
