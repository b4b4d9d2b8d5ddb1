"""Internal: the reactive objects, which `gpureduce` exports."""
