"""Reductions: to one result, or to one for each tile or line."""
