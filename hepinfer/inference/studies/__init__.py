"""How methods behave over repeated experiments: coverage, power and bias."""
