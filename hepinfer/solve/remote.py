"""When a parameter counts as far from its start. It needs nothing but numpy, so a fit in closed form may ask too."""

import numpy as np

from hepinfer.arrays import Array

REMOTE = 1e3  # a parameter this many times its starting size may be running to infinity


def starting_size(start: Array) -> Array:
    return np.maximum(np.abs(start), 1.0)


def is_remote(values: Array, start: Array) -> Array:
    return np.abs(values) > REMOTE * starting_size(start)
