"""What every model family shares: checks, batches, Gaussian laws and the kernel layer."""
