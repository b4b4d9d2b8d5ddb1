"""Results for boxes that may overlap."""
