"""Where algorithms put what they compute."""
