"""Linear Gaussian models and the Kalman recursions that every Gaussian family reduces to."""
