"""Ported from Die.C by hepinfer port."""

import hepinfer.root as ROOT
from hepinfer.root.cpp import cout, div, endl, pow, run, sqrt

# The load t of a die, by maximum likelihood: P(1) = 1/6 - t/2, P(2..5) = 1/6 - t/8, P(6) = 1/6 + t.
# After an idea in T. Dorigo's 2018 lectures on statistics.


def Die(N: int = 100) -> None:
    ones = 0
    middle = 0
    sixes = 0
    for i in range(N):
        face = 1 + int(ROOT.gRandom.Uniform(0.0, 6.0))
        if face == 1:
            ones += 1
        elif face == 6:
            sixes += 1
        else:
            middle += 1
    cout << "ones " << ones << ", twos to fives " << middle << ", sixes " << sixes << endl

    # The likelihood is stationary at the smaller root of a t^2 + b t + c.
    a = 18.0 * N
    b = -3.0 * (7 * ones + middle + 10 * sixes)
    c = float(8 * sixes - 4 * ones - middle)
    t = div(-b - sqrt(b * b - 4 * a * c), 2 * a)

    curvature = div(9.0 * middle, pow(4 - 3 * t, 2))
    if ones > 0:
        curvature += div(9.0 * ones, pow(1 - 3 * t, 2))
    if sixes > 0:
        curvature += div(36.0 * sixes, pow(1 + 6 * t, 2))
    sigma = div(1, sqrt(curvature))

    cout << "t = " << t << " +- " << sigma << endl
    cout << "P(1)    = " << 1.0 / 6 - t / 2 << " +- " << sigma / 2 << endl
    cout << "P(2..5) = " << 1.0 / 6 - t / 8 << " +- " << sigma / 8 << endl
    cout << "P(6)    = " << 1.0 / 6 + t << " +- " << sigma << endl


if __name__ == "__main__":
    run(Die)
