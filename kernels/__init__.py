"""The shader sources, which WESL code imports as the package `gpureduce`."""
