"""Builders of models from shapes and functions: unbinned and histogram fits, x-y fits and users' likelihoods."""
