"""Random streams that do not depend on how the work is divided."""

import hashlib
from numbers import Integral

import numpy as np

from hepinfer.errors import InputError

DEFAULT_SEED = 0


def stream(seed: int, *key: str | int | float) -> np.random.Generator:
    """The generator for one block of toys; `key` names the block. Different keys give independent streams."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed must be a whole number that is not negative, not {seed!r}")
    name = "/".join(str(part) for part in (seed, *key))
    return np.random.Generator(np.random.Philox(key=int.from_bytes(hashlib.sha256(name.encode()).digest()[:16])))
