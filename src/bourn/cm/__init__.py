"""Conditionally Markov models: sequences that have a destination."""
