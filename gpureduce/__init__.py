"""Fast, reactive reductions of GPU textures, buffers and arrays."""
from gpureduce._errors import ReduceError

__all__ = ["ReduceError"]
