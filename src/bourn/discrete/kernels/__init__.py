"""The compiled recursions of the discrete models."""
