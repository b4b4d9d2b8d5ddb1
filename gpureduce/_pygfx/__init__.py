"""The implementation of `gpureduce.pygfx`."""
