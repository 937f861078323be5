"""ROOT's names and conventions on top of the core."""
