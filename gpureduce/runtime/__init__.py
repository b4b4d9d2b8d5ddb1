"""The reactive base class, and what turns its recordings into work on the GPU."""
