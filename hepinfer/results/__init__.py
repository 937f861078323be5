"""What every result shares: printing, JSON and result files."""
