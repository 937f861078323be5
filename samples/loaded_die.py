"""Is a die loaded? An estimate, its coverage and the power of the test, from one multinomial model."""

import hepinfer as hi


def classes(t):
    """Ones, twos to fives, and sixes. Pooling equally likely faces loses nothing, and keeps the outcomes few."""
    return [1 / 6 - t / 2, 2 / 3 - t / 2, 1 / 6 + t]


def die(counts, cost="likelihood"):
    return hi.multinomial(classes, counts, cost=cost, parameters={"t": (0, -1 / 6, 1 / 3)})


if __name__ == "__main__":
    model, loads = die([3, 12, 5]), [-0.1, 0, 0.1, 0.2]
    print(hi.fit(model, minos="t"))
    print(hi.interval(model, "feldman-cousins", 0.95))
    print(hi.coverage(model, "profile", loads, 0.6827))
    print(hi.bias(model, loads))
