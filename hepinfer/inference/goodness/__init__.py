"""Goodness of fit: what a test sees of each kind of input, and how its statistic becomes a p-value."""
