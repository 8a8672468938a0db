"""Hidden Markov models, reciprocal chains and dynamic Bayesian networks."""
