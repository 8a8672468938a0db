"""Turn a user's plain NumPy function into one that a kernel can call."""
