"""The binned (HistFactory-style) model."""
