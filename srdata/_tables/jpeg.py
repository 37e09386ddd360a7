"""The numbers of baseline JPEG as libjpeg computes it. Backends reproduce its loss without coding a file.

Everything is integer arithmetic:

1. RGB becomes YCbCr in 16-bit fixed point. For 4:2:0, chroma is the sum of 2×2 values plus 1 and 2 by turns along
   a row, shifted right by 2. Planes grow to whole blocks by repeating their last row and column.
2. Each block, less 128, is transformed along its rows and then its columns, and divided by 8 times the table,
   rounding halves away from zero.
3. It is multiplied by the table, and transformed back along its columns and then its rows.
4. Chroma is enlarged with weights 3:1 on both axes, adding 8 and 7 by turns along a row and shifting right by 4.
   Chroma that is at most 2 wide is only repeated.

4:2:2 is the same with each row in place of its own neighbour. It adds 0 and 2 in step 1, and 4 and 8 in step 4.
"""

import numpy as np

from srdata._base.arrays import Ints1
from srdata._tables.colour import LUMA_FIXED_POINT

# Weights of R, G and B, and the offset; the sum is shifted right by 16.
TO_YCBCR = ((*LUMA_FIXED_POINT, 32768), (-11059, -21709, 32768, 8421375), (32768, -27439, -5329, 8421375))
# Weights of Cb − 128 and Cr − 128; the sum is rounded to 16 bits fewer, and added to Y.
TO_RGB = ((0, 91881), (-22554, -46802), (116130, 0))

# The Loeffler-Ligtenberg-Moschytz factorisation with 13-bit constants rounds only at the end of a pass, so each pass
# is exactly a product with this matrix, or its transpose on the way back. Rows are frequencies.
_LEFT_HALF = np.array(
    [
        [8192, 8192, 8192, 8192],
        [11363, 9633, 6437, 2260],
        [10703, 4433, -4433, -10703],
        [9633, -2259, -11362, -6436],
        [8192, -8192, -8192, 8192],
        [6437, -11362, 2261, 9633],
        [4433, -10704, 10704, -4433],
        [2260, -6436, 9633, -11363],
    ]
)
DCT = np.hstack([_LEFT_HALF, _LEFT_HALF[:, ::-1] * (-1) ** np.arange(8)[:, None]])
# The bits that are rounded off after each of the four passes.
DCT_SHIFTS = (11, 15, 11, 18)

# ITU-T T.81, Annex K.
_LUMA = [
    [16, 11, 10, 16, 24, 40, 51, 61],
    [12, 12, 14, 19, 26, 58, 60, 55],
    [14, 13, 16, 24, 40, 57, 69, 56],
    [14, 17, 22, 29, 51, 87, 80, 62],
    [18, 22, 37, 56, 68, 109, 103, 77],
    [24, 35, 55, 64, 81, 104, 113, 92],
    [49, 64, 78, 87, 103, 121, 120, 101],
    [72, 92, 95, 98, 112, 100, 103, 99],
]
_CHROMA = np.pad([[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]], (0, 4), constant_values=99)
_ANNEX_K = np.array([_LUMA, _CHROMA], np.int64).ravel()


def tables(quality: int) -> Ints1:
    """The 64 divisors of luma, and then the 64 of chroma."""
    percent = 5000 // quality if quality < 50 else 200 - 2 * quality
    divisors = np.empty(len(_ANNEX_K), np.int64)
    for place in range(len(divisors)):
        divisors[place] = min(max((_ANNEX_K[place] * percent + 50) // 100, 1), 255)
    return divisors
