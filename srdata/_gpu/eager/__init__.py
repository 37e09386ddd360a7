"""Each job in eager torch operations. These define what the Triton kernels must compute."""
