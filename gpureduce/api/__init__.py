"""The public classes. Each holds its properties, and calls an algorithm."""
