"""Named arrays that read their data only when asked, from memory or from checkpoint files."""

from gpureduce.tensors._files import open_tensors
from gpureduce.tensors._split import Split, split_dim
from gpureduce.tensors._tensor import Tensor

__all__ = ["Split", "Tensor", "open_tensors", "split_dim"]
