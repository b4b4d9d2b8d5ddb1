"""What is made of a kernel: WGSL, a listing, or a run on the CPU."""
