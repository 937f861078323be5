"""Fits, errors, profiles and scans."""
