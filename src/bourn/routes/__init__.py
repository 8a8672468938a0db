"""A model of traffic that is learned from past trips. See docs/routes.md.

Everything here is arrays. Points have three coordinates, so that the globe needs no projection.
Lengths are in typical trips, and times in typical durations, unless they say otherwise.
"""
