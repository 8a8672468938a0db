"""The compiled recursions. docs/numerics.md explains the method and the notation."""
