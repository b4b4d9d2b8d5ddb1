"""Exact quantiles, by radix selection or from sorted groups."""
