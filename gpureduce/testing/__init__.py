"""Tools for testing compute shaders and operators on a real device."""

from gpureduce.testing._compute import run_compute
from gpureduce.testing._laws import OperatorLawError, check_op

__all__ = ["OperatorLawError", "check_op", "run_compute"]
