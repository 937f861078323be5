"""Built-in gof."""
