"""The switching recursions. Each mode has a Kalman workspace, in a row of `modes`."""
