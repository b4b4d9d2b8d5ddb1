"""Results for each element, from its neighbours."""
