"""What suits each kind of adapter."""
