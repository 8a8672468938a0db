"""The compiled steps of destination models, made of Gaussian conditioning."""
