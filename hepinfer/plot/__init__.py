"""Arrays in, figure out. Nothing here fits."""
