"""Functions from an input, an operator and an output to a recording."""
