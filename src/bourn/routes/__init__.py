"""Where traffic goes and where it stays."""
