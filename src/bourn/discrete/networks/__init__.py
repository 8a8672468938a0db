"""Dynamic Bayesian networks."""
