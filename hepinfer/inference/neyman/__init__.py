"""The Neyman construction: one test of each value, driven by an ordering rule, and its inversion."""
