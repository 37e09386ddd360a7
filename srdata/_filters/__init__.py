"""Weights, kernels and constants, as plain NumPy tables in float64. Every backend takes its numbers from here."""
