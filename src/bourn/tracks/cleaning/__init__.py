"""The stages of `smooth`: sift the fixes, fit modes of behaviour, and estimate."""
