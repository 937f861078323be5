"""ROOT::Math::GoFTest."""

from typing import Any

import numpy as np

from hepinfer.errors import InputError
from hepinfer.expressions.rootmath import ROOT_MATH
from hepinfer.root.base import Checked, doubles, parse_options, store_each, with_defaults
from hepinfer.stats import classic_tests


class GoFTest(Checked):
    """Each test takes "p" or "t" for the p-value or the statistic, or two outputs that receive both."""

    kUndefined, kUserDefined, kGaussian, kLogNormal, kExponential = range(5)
    kCDF, kPDF = range(2)

    def __init__(self, size: int, sample: Any, *rest: Any) -> None:
        """After the sample: a second size and sample, a distribution and its parameters, or a function."""
        self._sample, self._other, self._uniforms = doubles(sample, size), None, None
        if rest and callable(rest[0]):
            self.SetUserDistribution(*rest)
        elif len(rest) == 2 and len(rest[1]) > 2:
            self._other = doubles(rest[1], rest[0])
        elif rest:
            self.SetDistribution(*rest)

    def SetDistribution(self, kind: int, parameters: Any = ()) -> None:
        """(mean, sigma), (mean, sigma) of the logarithm, or (rate). They default to the standard ones."""
        first, second = with_defaults(parameters, float(kind == self.kExponential), 1.0)
        laws: dict[int, Any] = {
            self.kGaussian: ("normal_cdf", second, first),
            self.kLogNormal: ("lognormal_cdf", first, second),
            self.kExponential: ("exponential_cdf", first),
        }
        if kind not in laws:
            raise InputError("the distribution must be kGaussian, kLogNormal or kExponential")
        name, *arguments = laws[kind]
        with np.errstate(all="ignore"):
            self._uniforms = ROOT_MATH[name](self._sample, *arguments)

    def SetUserDistribution(self, function: Any, kind: int = kPDF, low: float = 1.0, high: float = 0.0) -> None:
        """A function of one number. A density is normalised between the limits, or over all numbers."""
        from hepinfer.root.functions.calculus import integrate

        values, points = np.vectorize(function, otypes=[float]), np.sort(self._sample)
        if kind == self.kCDF:
            self._uniforms = values(points)
        else:
            low, high = (low, high) if low < high else (-np.inf, np.inf)
            sums = integrate(values, np.clip([low, *points, high], low, high)).cumsum()
            self._uniforms = sums[:-1] / sums[-1]

    def _answer(self, test: Any, samples: tuple[Any, ...], wanted: tuple[Any, ...]) -> Any:
        if samples[-1] is None:
            raise InputError("this test needs " + ("two samples" if len(samples) == 2 else "a distribution"))
        statistic, p = map(float, test(*samples))
        if len(wanted) == 2:
            return store_each(wanted, (p, statistic))
        return statistic if "T" in parse_options("".join(wanted), "P T", "GoFTest") else p

    def AndersonDarlingTest(self, *wanted: Any) -> float:
        return self._answer(classic_tests.one_sample_anderson_darling, (self._uniforms,), wanted)

    def KolmogorovSmirnovTest(self, *wanted: Any) -> float:
        return self._answer(classic_tests.one_sample_kolmogorov, (self._uniforms,), wanted)

    def AndersonDarling2SamplesTest(self, *wanted: Any) -> float:
        return self._answer(classic_tests.two_sample_anderson_darling, (self._sample, self._other), wanted)

    def KolmogorovSmirnov2SamplesTest(self, *wanted: Any) -> float:
        return self._answer(classic_tests.two_sample_kolmogorov, (self._sample, self._other), wanted)
