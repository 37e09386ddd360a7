"""Triton kernels. Each has a twin in plain torch operations, which it is checked against on first use.

Batch kernels never fuse a multiply with an add, and so round exactly as the CPU's do.
"""

from srdata.torch._triton.filter import filter_launch
from srdata.torch._triton.jobs import job_launch
from srdata.torch._triton.resize import can_resize, resize_launch

__all__ = ["can_resize", "filter_launch", "job_launch", "resize_launch"]
