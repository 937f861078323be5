"""The coverage of CLs and of Feldman-Cousins with few events and a background uncertainty, by convention.

    python benchmarks/small_systematics.py [CONVENTION [MODEL ...]]

Outcomes are summed with their Poisson probabilities, and the auxiliary measurement over 32 of its quantiles. Each
figure is the lowest coverage over the true signals and the backgrounds of its row.
"""

import functools
import itertools
import sys

import numpy as np
from scipy import stats

import hepinfer as hi

SHIFTS = stats.norm.ppf((np.arange(32) + 0.5) / 32)
ERRORS = (0.02, 0.1, 0.3)  # relative, of the background
RARE = 3e-4  # an outcome less likely than this is left out
MODELS = {  # the shares of the signal, and the backgrounds
    "one bin": [([1], [0.1]), ([1], [1]), ([1], [3]), ([1], [10])],
    "two bins": [([0.5, 0.5], [0.1, 0.1]), ([0.5, 0.5], [0.2, 0.3]), ([0.8, 0.2], [0.5, 2])],
    "three bins": [([0.5, 0.3, 0.2], [0.05, 0.1, 0.3])],
}
SIGNALS = {"one bin": np.arange(0.7, 8, 0.5), "two bins": np.arange(1.2, 7, 0.9), "three bins": [1.2, 2.7, 4.2, 5.7]}


def cls(model, mu, toys, convention):
    return hi.hypotest(model, mu, "toys", toys=toys, convention=convention).cls / 0.05


def feldman_cousins(model, mu, toys, convention):
    return hi.Construction(model, 0.9, toys=toys, convention=convention).p_value(mu) / 0.1


def accepted_share(accepts):
    """Over the quantiles. Between two that agree, all are taken to."""

    def count(first, last):
        if accepts(first) == accepts(last):
            return accepts(first) * (last - first)
        middle = (first + last) // 2
        return count(first, middle) + count(middle, last) if middle > first else accepts(first)

    return (count(0, len(SHIFTS) - 1) + accepts(len(SHIFTS) - 1)) / len(SHIFTS)


def coverage(test, shares, background, error, mu, convention):
    background = np.array(background, float)
    uncertainty = hi.HistoSys("b", background * (1 + error), background * (1 - error))
    samples = [hi.Sample("s", shares, [hi.NormFactor("mu")]), hi.Sample("b", background, [uncertainty])]
    model, means = hi.binned([hi.Channel("c", samples)]), mu * np.array(shares) + background
    outcomes = np.array(list(itertools.product(*(range(int(top) + 1) for top in stats.poisson.isf(1e-5, means)))))
    probabilities, covered = stats.poisson.pmf(outcomes, means).prod(axis=1), 0.0
    for counts, probability in zip(outcomes[probabilities > RARE], probabilities[probabilities > RARE], strict=True):

        @functools.cache
        def accepts(quantile, counts=counts):
            observed = model.with_data([*counts, SHIFTS[quantile]])
            rough = test(observed, mu, 250, convention)
            return (test(observed, mu, 3000, convention) if 0.6 < rough < 1.5 else rough) > 1

        covered += probability * accepted_share(accepts)
    return covered / probabilities[probabilities > RARE].sum()


def main(convention="lhc-discrete", *names):
    print("| model | convention | method | " + " | ".join(f"{error:.0%}" for error in ERRORS) + " |")
    print("|---" * (3 + len(ERRORS)) + "|")
    for name, test in itertools.product(names or MODELS, (cls, feldman_cousins)):
        cases = list(itertools.product(MODELS[name], SIGNALS[name]))
        lowest = [min(coverage(test, *model, error, mu, convention) for model, mu in cases) for error in ERRORS]
        print(
            f"| {name} | {convention} | {test.__name__} | " + " | ".join(f"{c:.1%}" for c in lowest) + " |", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
