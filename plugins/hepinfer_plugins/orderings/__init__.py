"""Built-in orderings."""
