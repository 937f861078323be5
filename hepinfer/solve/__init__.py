"""Numerical solvers, which know nothing of models."""
