"""The one particle filter, and the samplers that it runs."""
