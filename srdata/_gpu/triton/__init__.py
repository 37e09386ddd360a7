"""Triton kernels. Each has a twin in plain torch operations, which it is checked against on first use.

Batch kernels sum in the same order as the CPU's, and fuse a multiply with an add only where those do.
"""

from srdata._gpu.triton.blur import filter_launch
from srdata._gpu.triton.jobs import job_launches
from srdata._gpu.triton.resize import resize_launch

__all__ = ["filter_launch", "job_launches", "resize_launch"]
