"""Chooses elements: those that are selected, or the best."""
