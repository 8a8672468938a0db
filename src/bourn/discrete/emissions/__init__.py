"""Families of emissions. Each hands log-likelihoods to the one recursion."""
