"""The CPU backend: compiled kernels, and the code that runs a plan with them."""
