"""The numbers by which the kernels know shapes."""

GAUSSIAN, CRYSTAL_BALL, DOUBLE_CRYSTAL_BALL, BREIT_WIGNER, EXPONENTIAL, POWER_LAW, SERIES = range(7)
