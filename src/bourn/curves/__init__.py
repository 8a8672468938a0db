"""Curve fitting under correlated noise. See docs/curves.md."""
