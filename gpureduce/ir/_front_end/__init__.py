"""Translates Python functions into kernels."""
