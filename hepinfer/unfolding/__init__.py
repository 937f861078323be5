"""Responses, unfolded results and closure studies."""
