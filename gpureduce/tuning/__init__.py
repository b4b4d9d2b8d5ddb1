"""Timing launch shapes on the user's own data."""
