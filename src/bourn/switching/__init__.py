"""Models that switch among modes: the interacting multiple model filter, and its smoother."""
