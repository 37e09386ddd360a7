"""The numbers that all backends share, in plain NumPy: weights, kernels and constants."""
