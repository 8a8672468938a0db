"""The compiled part of curve fitting."""
