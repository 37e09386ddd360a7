"""Runs many plans with every index checked. It is a program, since SRDATA_CHECK_BOUNDS is read on import."""

import contextlib

import numpy as np
import pytest

from srdata import ImageError, Pipeline, apply
from srdata._jit.workspace import GaveUp
from srdata._tables import tap_rules
from tests.cases import RECIPES, STEPS, per_channel_steps
from tests.core.test_bounds import SIZES
from tests.programs import program_for
from tests.reference import noise_image
from tests.science.cases import CASES, case


def main():
    with pytest.raises(GaveUp, match="out of bounds"):  # so the checks are on
        tap_rules.in_floats(tap_rules.filter_rule(9, np.ones((1, 3)), 1, 0, 0)._replace(span=4), (0, 2), (0, 9))

    for steps in [[], *STEPS.values(), *per_channel_steps(3).values(), *(recipe(2) for recipe in RECIPES.values())]:
        for channels, options in [
            (1, {}),
            (3, {}),
            (4, {"alpha": "premultiply", "black_level": 1, "white_level": 200}),
        ]:
            pipeline, plans = Pipeline(steps, seed=0, **options), []
            for index, size in enumerate([*SIZES, (130, 97)]):
                with contextlib.suppress(ImageError):  # smaller than the crop or the scale, or of other channels
                    plans.append(pipeline.plan((*size, channels), index=index))
                    apply(plans[-1], noise_image((*size, channels)).clip(1, 200))
            for full_sources in (False, True) if plans else ():
                program_for(plans, full_sources)
                program_for(plans[-1:], full_sources)

    for name in CASES:
        pipeline, images = case(name)
        plans = [pipeline(*images, index=index).plan for index in range(8)]
        program_for(plans, full_sources=False)


if __name__ == "__main__":
    main()
