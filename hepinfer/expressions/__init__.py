"""The formula grammar."""
