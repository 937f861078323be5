"""Fitting a formula to points or bins in one compiled call. Whatever is not plain sailing is left to MIGRAD."""
