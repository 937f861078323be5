"""Searches repeated over a family of signal hypotheses, and the look-elsewhere effect."""
