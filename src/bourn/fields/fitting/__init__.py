"""Find the order and parameters of a field from an image."""
