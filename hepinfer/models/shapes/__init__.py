"""Probability densities as graphs: each shape is a density and, where one is known, its integral."""
