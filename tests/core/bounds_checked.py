"""Runs the planner's kernels on many plans. It is a program, since NUMBA_BOUNDSCHECK is read when Numba is imported."""

import contextlib

import numpy as np
import pytest

from srdata import ImageError, Pipeline
from srdata._gpu.program import compile_graphs
from srdata._plan import walk
from srdata._plan.lowering import graph_of
from tests.cases import RECIPES, STEPS
from tests.core import test_walk
from tests.core.test_bounds import SIZES


def main():
    with pytest.raises(IndexError):  # so the checks are on
        walk._walk()(np.zeros((1, 1), np.int64), np.ones((1, 1), np.int64))

    test_walk.test_a_rule_gives_the_tables_weights_in_every_bit()
    test_walk.test_the_walk_covers_what_a_table_reads_and_little_more()
    test_walk.test_quick_blurs_equal_their_definitions_to_float32()
    for steps in [[], *STEPS.values(), *(recipe(2) for recipe in RECIPES.values())]:
        for channels, options in [
            (1, {}),
            (3, {}),
            (4, {"alpha": "premultiply", "black_level": 1, "white_level": 200}),
        ]:
            pipeline, graphs = Pipeline(steps, seed=0, **options), []
            for index, size in enumerate([*SIZES, (130, 97)]):
                with contextlib.suppress(ImageError):  # smaller than the crop or the scale
                    graphs.append(graph_of(pipeline.plan((*size, channels), index=index), for_device=True))
            for full_sources in (False, True):
                compile_graphs(graphs, full_sources=full_sources)
                compile_graphs(graphs[-1:], full_sources=full_sources)


if __name__ == "__main__":
    main()
