"""Built-in unfolding."""
