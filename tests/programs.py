"""What a device is given for some plans."""

from srdata._gpu.program import compile_samples
from srdata._pipeline.rows import Rows
from srdata._plan.lowering import AS_NODATA


def program_for(plans, full_sources=True):
    with Rows() as rows:
        samples = list(map(rows.fill(plans).drawn, range(len(plans))))
        return compile_samples(rows.space, samples, AS_NODATA, full_sources=full_sources)[0]
