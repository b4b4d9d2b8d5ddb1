"""Every grouping is either *keys* or *ranges*. `_lowering.py` says which, for all classes."""
