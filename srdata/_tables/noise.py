"""The definition of srdata's noise, as the constants that every backend's kernel shares.

A value depends only on its step's key, its row, and its place in the row:

    a, b = mix(row ^ key_low) + key_high, mix(row ^ key_high) + key_low
    bits = mix(mix(place · GOLDEN + a) ^ b)

Those 32 bits go through an inverse distribution function made of +, ×, ÷ and √ in float32, which round alike on
every processor. The polynomials are least-squares fits at Chebyshev points, highest power first.
"""

# mix(h): h ^= h >> 16; h *= MIX[0]; h ^= h >> 15; h *= MIX[1]; h ^= h >> 15 (Wellons' low-bias 32-bit hash).
MIX = (0x21F0AAAD, 0x735A2D97)
GOLDEN = 0x9E3779B9

# log2(m) for m in 1..2, in powers of m − 1.5. Error 3e-6.
LOG2 = (-0.025123486, 0.0439291, -0.07058959, 0.14171804, -0.32063234, 0.96182126, 0.5849628)

# The |z| that a normal value exceeds with probability u, in powers of sqrt(1 − log2 u) − 3. Error 2e-5, out to 6.3.
NORMAL = (
    *(-1.6461408e-06, 1.1490415e-05, -2.2732882e-05, 1.1778479e-05, -0.000102262864, 0.00063984696),
    *(-0.0022457084, 0.00799992, -0.031412005, 1.3090615, 2.8856285),
)

# Below this rate a Poisson count is found by summing its probabilities. From it on, the asymptotic expansion of
# the quantile in a normal value is used (Giles, "Algorithm 955", ACM TOMS 42, 2016).
POISSON_SMALL = 8.0
POISSON_TERMS = 30
POISSON_NEGLIGIBLE = 1e-8  # ends the sum, which float32 might leave just below 1
# exp(−rate / 8) for rates up to 8, in powers of the rate. Error 2e-8.
EXP_EIGHTH = (3.2423213e-09, -2.336785e-07, 1.0065073e-05, -0.0003252282, 0.007812117, -0.124999814, 1.0)
