"""Products that may not fit 64 bits. Compiled code has its own form of each."""


def high_product(bits: int, factor: int) -> int:
    """The upper 64 bits of the product."""
    return (bits * factor) >> 64


def product(first: int, second: int) -> int:
    """Where this would overflow, compiled code gives up, and leaves the sample to Python's long integers."""
    return first * second
