"""Tools for testing compute shaders and operators on a real device."""

from gpureduce.testing._compute import run_compute

__all__ = ["run_compute"]
