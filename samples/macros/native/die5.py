"""The coverage of the interval for a die's load, and the power against a fair die, both summed exactly."""

import hepinfer as hi


def die(throws):
    """Only the total of the counts matters to a study."""
    counts = [0, throws, 0]
    return hi.multinomial(
        lambda t: [1 / 6 - t / 2, 2 / 3 - t / 2, 1 / 6 + t], counts, parameters={"t": (0, -1 / 6, 1 / 3)}
    )


coverage = hi.coverage(die(30), "profile", [-0.1, 0, 0.1, 0.2, 0.3], cl=0.6827)
power = hi.power(die, "profile", [0.1], cl=0.95, null=0, sizes=[10, 20, 40])
print(coverage, power, sep="\n")
