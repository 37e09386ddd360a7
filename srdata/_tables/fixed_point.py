"""Weights as integers, for exact sums of bytes.

Processors multiply pairs of 16-bit numbers fastest, but 16 bits hold only the weights of scales such as 2 and 4.
So a weight is split in a high and a low part, of about 30 bits together, and the low part is summed where it is
not zero. That is exact for Pillow's weights and at whole scales. Elsewhere, only a sum less than a millionth
below a tie may round up.

Bytes multiply faster still, if their sums fit 16 bits. That serves weights of 12 bits, in two parts, and small
fractions of one denominator, as the 81sts at a scale of 3, whose sum is then divided exactly.
"""

import math
from typing import Annotated

import numpy as np

from srdata._base.arrays import Doubles2
from srdata._jit.memory import address_of, array_at
from srdata._jit.workspace import kernel
from srdata._tables.taps import Taps

Table = Annotated[np.ndarray, np.int32, 2]
MAX_TAPS = 256  # the sum of the low parts must fit 32 bits
LOW_BITS = 15
HIGH_BYTE_BITS, LOW_BYTE_BITS = 7, 5
MID_GRAY = 128  # taken from a sum of high bytes, so that it fits a signed word
_DENOMINATORS = np.arange(2, 128)
# A row of the table: these five, then the pairs of high parts or of numerators, then the pairs of low parts.
FORM, COUNT, SHIFT, BIAS, RECIPROCAL, PAIRS = range(6)
FRACTION, TWO_BYTES, ONE_WORD, TWO_WORDS = range(4)


def table(taps: Taps) -> Table:
    if "fixed point" not in taps.derived:
        weights = np.zeros((taps.length_out, taps.count + taps.count % 2))
        weights[:, -taps.count :] = taps.weights
        head = np.zeros((taps.length_out, PAIRS), np.int32)
        head[:, COUNT] = taps.count
        parts = _as_fractions(weights, head) or _as_bytes(weights, head)
        taps.derived["fixed point"] = np.hstack([head, *parts]) if parts else in_words(taps.weights)
    return taps.derived["fixed point"]


def _is_whole(values: np.ndarray) -> np.ndarray:
    return (np.abs(values - np.rint(values)) < 1e-12).all(axis=-1)


def _byte_pairs(numbers: np.ndarray) -> np.ndarray:
    return np.tile(numbers.astype(np.int8).reshape(len(numbers), -1, 2), 2).view(np.int32)[..., 0]


# Each of these gives the pairs and fills in the head, or gives nothing if its form cannot hold the weights.


def _as_fractions(weights: np.ndarray, head: np.ndarray) -> list[np.ndarray]:
    sample = weights[[0, len(weights) // 2]].ravel()
    for denominator in _DENOMINATORS[_is_whole(_DENOMINATORS[:, None] * sample)][:4].tolist():
        numerators = np.rint(weights * denominator)
        if _is_whole((weights * denominator).ravel()) and np.abs(numerators).sum(axis=1).max() <= 127:
            shift = (denominator - 1).bit_length() - 1
            head[:, FORM], head[:, SHIFT], head[:, BIAS] = FRACTION, shift, denominator // 2
            head[:, RECIPROCAL] = -(-(2 ** (16 + shift)) // denominator)  # exact for any sum below 2^15
            return [_byte_pairs(numerators)]
    return []


def _as_bytes(weights: np.ndarray, head: np.ndarray) -> list[np.ndarray]:
    scaled = weights * 2**HIGH_BYTE_BITS
    high = np.rint(scaled)
    low = (scaled - high) * 2**LOW_BYTE_BITS
    if (low != np.rint(low)).any():
        return []
    for part, most, least in ((high, 187, 59), (low, 128, 128)):  # times 255, and with the offsets, these fit a word
        for share, limit in ((part.clip(min=0), most), (-part.clip(max=0), least)):
            if share.sum(axis=1).max() > limit or share.reshape(-1, 2).sum(axis=1).max() > 127:
                return []
    head[:, FORM], head[:, BIAS] = TWO_BYTES, (1 - 2 * MID_GRAY) << (HIGH_BYTE_BITS - 1)
    return [_byte_pairs(high), _byte_pairs(low)]


@kernel()
def in_words(weights: Doubles2) -> Table:
    """The table in the form that holds any weights."""
    rows, count = weights.shape
    pairs = (count + 1) // 2
    table = np.zeros((rows, PAIRS + 2 * pairs), np.int32)
    for y in range(rows):
        row = weights[y]
        largest = 0.0
        for weight in row:
            largest = max(largest, abs(weight))
        high_bits = 21
        while largest * 2**high_bits > 32766:
            high_bits -= 1
        parts = array_at(address_of(table[y, PAIRS:]), np.int16, (2, 2 * pairs))
        rounded_off, has_low = 0.0, False
        for tap in range(count):
            scaled = row[tap] * 2 ** (high_bits + LOW_BITS)
            whole = round(scaled)
            high = (whole + 2 ** (LOW_BITS - 1)) >> LOW_BITS
            parts[0, tap + count % 2] = high
            parts[1, tap + count % 2] = whole - (high << LOW_BITS)
            has_low |= whole != high << LOW_BITS
            rounded_off += max(scaled - whole, 0.0)
        # The bias is the most that rounding the weights can take from a sum. It keeps a true tie from rounding down.
        table[y, BIAS] = math.ceil(255 * rounded_off)
        table[y, FORM] = TWO_WORDS if has_low or rounded_off > 0 else ONE_WORD
        table[y, COUNT] = count
        table[y, SHIFT] = high_bits
    return table
