"""The batched backend, for any torch device: Triton kernels, and eager torch operations that do the same."""
