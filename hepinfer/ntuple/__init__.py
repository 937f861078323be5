"""Filling histograms from ntuples."""
