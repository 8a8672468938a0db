"""The compiled loops of the random fields."""
