"""Compiled loops: the Newton step, and the likelihood of a sum of the commonest shapes."""
