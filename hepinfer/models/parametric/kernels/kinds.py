"""What the kernels share with code that must load without numba."""

GAUSSIAN, CRYSTAL_BALL, DOUBLE_CRYSTAL_BALL, BREIT_WIGNER, EXPONENTIAL, POWER_LAW, SERIES, VOIGTIAN, LANDAU = range(9)
WEIDEMAN_TERMS = 40
LANDAU_START, LANDAU_STEP, LANDAU_PIECES, LANDAU_TERMS = -2.5, 0.125, 200, 8  # in asinh z
STEP = 1e-4  # of the distance over which a function bends: truncation and rounding then both cost about 1e-8
