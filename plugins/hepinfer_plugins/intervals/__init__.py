"""Built-in intervals."""
