"""Histograms and quantiles, which both count elements in the cells of a table."""
