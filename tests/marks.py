"""Sharing the cases of a test between the quick set and the slow one."""

import pytest


def slow(*values, **options):
    """One case, which only the slow set runs."""
    return pytest.param(*values, marks=pytest.mark.slow, **options)


def slow_except(values, *quick):
    """The cases of one argument, of which the quick set runs only some."""
    return [value if value in quick else slow(value) for value in values]
