"""The computations. Each takes a recording, an input and groups, and adds its dispatches."""
