"""Every operation, declared once. Steps lower to these, and each backend has a function of its name in snake case."""

# ruff: noqa: F403

from srdata._plan.ops.general import *  # isort: skip  (Input takes the kind 0, which in a job means "no tail")
from srdata._plan.ops.blur import *
from srdata._plan.ops.codecs import *
from srdata._plan.ops.nodata import *
from srdata._plan.ops.noise import *
from srdata._plan.ops.resample import *
from srdata._plan.ops.tone import *
