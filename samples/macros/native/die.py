"""The load t of a die, by maximum likelihood."""

import numpy as np

import hepinfer as hi


def classes(t):
    """Ones, twos to fives, and sixes."""
    return [1 / 6 - t / 2, 2 / 3 - t / 2, 1 / 6 + t]


counts = np.random.default_rng(1).multinomial(100, classes(0))
fit = hi.fit(hi.multinomial(classes, counts, parameters={"t": (0, -1 / 6, 1 / 3)}), minos="t")
print(counts, fit, sep="\n")
