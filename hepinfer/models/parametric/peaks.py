"""Shapes with a location and a width."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.models.parametric.arguments import Argument
from hepinfer.models.parametric.jets import Expansion
from hepinfer.models.parametric.kernels import kinds
from hepinfer.models.parametric.shape import Leaf, exp_integral, symmetric_integral
from hepinfer.stats.quadrature import LADDER

ROOT_TWO_PI = math.sqrt(2 * math.pi)


class Peak(Leaf):
    """The first two arguments are the location and the width."""

    def knots(self, *values: float) -> Array:
        return values[0] + abs(values[1]) * LADDER

    def scales(self, *values: Array) -> Sequence[Array]:
        return [values[1], *values[1:]]

    def placing(self) -> Sequence[ex.Node]:
        """The location and the widths."""
        return self.nodes[:2]


class Gaussian(Peak):
    positive, kind = ("sigma",), kinds.GAUSSIAN

    def __init__(self, mean: Argument, sigma: Argument) -> None:
        super().__init__(mean=mean, sigma=sigma)

    def scales(self, *values: Array) -> Sequence[Array]:
        """A far tail is steeper."""
        mean, sigma = values
        outside = np.maximum(np.maximum(self.span[0] - mean, mean - self.span[1]) / sigma, 1)
        return [sigma / outside, sigma / outside**2]

    def density(self, x: Array, *values: Array) -> Array:
        return np.exp(-0.5 * ((x - values[0]) / values[1]) ** 2)

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        mean, sigma = values
        return ROOT_TWO_PI * sigma * symmetric_integral(special.ndtr, (low - mean) / sigma, (high - mean) / sigma)


class _PowerTails(Peak):
    """A Gaussian core that turns into a power law, alpha widths from the mean, on one or both sides."""

    def _tails(self, values: Sequence[Array]) -> list[tuple[Any, Array, Array]]:
        """For each tail: its side (-1 for the low one), |alpha| and n."""
        raise NotImplementedError

    def density(self, x: Array, *values: Array) -> Array:
        core, logarithm = (x - values[0]) / values[1], np.zeros(1)
        for side, alpha, n in self._tails(values):
            beyond = np.maximum(side * core - alpha, 0)
            core, logarithm = core - side * beyond, logarithm - n * np.log1p(beyond * alpha / n)
        return np.exp(logarithm - 0.5 * core**2)

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        mean, sigma = values[:2]
        low, high = (low - mean) / sigma, (high - mean) / sigma
        core, total = [low, high], np.zeros(1)
        for side, alpha, n in self._tails(values):
            logs = [np.log1p(alpha / n * np.maximum(side * end - alpha, 0)) for end in (low, high)]
            near, length = np.minimum(*logs), np.abs(logs[1] - logs[0])
            total = total + n / alpha * np.exp((1 - n) * near - 0.5 * alpha**2) * exp_integral(1 - n, length)
            core = [side * np.minimum(side * end, alpha) for end in core]
        return sigma * (total + ROOT_TWO_PI * symmetric_integral(special.ndtr, *core))

    def knots(self, *values: float) -> Array:
        joints = [side * alpha for side, alpha, _ in self._tails(np.array(values))]  # type: ignore[arg-type]
        return values[0] + values[1] * np.append(LADDER, joints)


class CrystalBall(_PowerTails):
    """The tail is on the low side for a positive alpha and on the high side for a negative one, as in RooCBShape."""

    kind = kinds.CRYSTAL_BALL

    def __init__(self, mean: Argument, sigma: Argument, alpha: Argument, n: Argument) -> None:
        super().__init__(mean=mean, sigma=sigma, alpha=alpha, n=n)

    def _tails(self, values: Sequence[Array]) -> list[tuple[Any, Array, Array]]:
        return [(-np.sign(values[2]), np.abs(values[2]), values[3])]

    def is_valid(self, *values: Array) -> Array:
        return (values[1] > 0) & (values[2] != 0) & (values[3] > 0)


class DoubleCrystalBall(_PowerTails):
    kind = kinds.DOUBLE_CRYSTAL_BALL
    positive = ("sigma", "alpha_low", "n_low", "alpha_high", "n_high")

    def __init__(
        self,
        mean: Argument,
        sigma: Argument,
        alpha_low: Argument,
        n_low: Argument,
        alpha_high: Argument,
        n_high: Argument,
    ) -> None:
        super().__init__(mean=mean, sigma=sigma, alpha_low=alpha_low, n_low=n_low, alpha_high=alpha_high, n_high=n_high)

    def _tails(self, values: Sequence[Array]) -> list[tuple[Any, Array, Array]]:
        return [(-1, values[2], values[3]), (1, values[4], values[5])]


class BreitWigner(Peak):
    """1 / ((x - mass)² + width² / 4): the width is the full one at half height."""

    positive, kind = ("width",), kinds.BREIT_WIGNER

    def __init__(self, mass: Argument, width: Argument) -> None:
        super().__init__(mass=mass, width=width)

    def density(self, x: Array, *values: Array) -> Array:
        return 1 / (1 + (2 * (x - values[0]) / values[1]) ** 2)

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        mass, half = values[0], 0.5 * values[1]
        return half * symmetric_integral(lambda z: np.arctan2(1, -z), (low - mass) / half, (high - mass) / half)


class RelativisticBreitWigner(Peak):
    """1 / ((x² - mass²)² + mass² width²)."""

    positive = ("mass", "width")

    def __init__(self, mass: Argument, width: Argument) -> None:
        super().__init__(mass=mass, width=width)

    def density(self, x: Array, *values: Array) -> Array:
        mass, width = values
        return 1 / (1 + ((x - mass) * (x + mass) / (mass * width)) ** 2)


class Voigtian(Peak):
    """A Breit-Wigner of full `width`, convolved with a Gaussian."""

    kind = kinds.VOIGTIAN

    def __init__(self, mass: Argument, width: Argument, sigma: Argument) -> None:
        super().__init__(mass=mass, width=width, sigma=sigma)

    def density(self, x: Array, *values: Array) -> Array:
        mass, width, sigma = values
        return special.voigt_profile(x - mass, np.abs(sigma), 0.5 * width)

    def is_valid(self, *values: Array) -> Array:
        return (values[1] >= 0) & (values[2] >= 0) & (values[1] + values[2] > 0)

    def knots(self, *values: float) -> Array:
        return values[0] + (0.5 * values[1] + values[2]) * LADDER

    def scales(self, *values: Array) -> Sequence[Array]:
        return [0.5 * values[1] + values[2]] * 3

    def placing(self) -> Sequence[ex.Node]:
        return self.nodes

    def constants(self) -> Array:
        return _weideman()

    def expand_integral(
        self, low: Array, high: Array, values: Sequence[Array], active: Sequence[int], prepared: Any
    ) -> Expansion:
        if not active or (series := self._series(np.concatenate([low, high]), values)) is None:
            return super().expand_integral(low, high, values, active, prepared)
        changes = [term[:, len(low) :] - term[:, : len(low)] for term in series[:-1]]
        return self._expansion(self.integral(low, high, *values), changes, values[2], active)

    @staticmethod
    def _series(x: Array, values: Sequence[Array]) -> list[Array] | None:
        """The complex profile and its first four derivatives by x; None if their recurrence would lose digits."""
        mass, width, sigma = values
        distance = x - mass + 0.5j * width
        if not (np.abs(distance) < 100 * sigma).all():
            return None
        series, rate = [special.wofz(distance * (0.5**0.5 / sigma)) / (ROOT_TWO_PI * sigma)], -1 / sigma**2
        series.append(rate * (distance * series[0] - 1j / math.pi))
        for order in (1, 2, 3):
            series.append(rate * (distance * series[-1] + order * series[-2]))
        return series

    @staticmethod
    def _expansion(value: Array, by_x: Sequence[Array], sigma: Array, active: Sequence[int]) -> Expansion:
        """The width acts as an imaginary shift of x, and sigma by the heat equation."""
        factors, orders = (np.array(-1), np.array(0.5j), sigma), (1, 1, 2)

        def curvature(weights: Array) -> Array:
            sums = [(term * weights).sum(axis=-1, keepdims=True) for term in by_x]
            entries = [
                [factors[a] * factors[b] * sums[orders[a] + orders[b] - 1] + (a == b == 2) * sums[1] for a in active]
                for b in active
            ]
            return np.array(entries).real[..., 0].T

        return Expansion(value, np.array([(factors[a] * by_x[orders[a] - 1]).real for a in active]), curvature)


@functools.cache
def _weideman() -> Array:
    terms = kinds.WEIDEMAN_TERMS
    length, angles = (terms / 2**0.5) ** 0.5, np.arange(1 - 2 * terms, 2 * terms) * (np.pi / (2 * terms))
    t = length * np.tan(angles / 2)
    heights = np.exp(-t * t) * (length**2 + t * t)
    return np.append(length, np.cos(np.outer(np.arange(terms, 0, -1), angles)) @ heights / (4 * terms))


class Landau(Peak):
    """ROOT's convention: the most probable value is location - 0.22278 scale."""

    positive, kind = ("scale",), kinds.LANDAU

    def __init__(self, location: Argument, scale: Argument) -> None:
        super().__init__(location=location, scale=scale)

    @staticmethod
    def _standard(x: Array, location: Array, scale: Array) -> Array:
        """The variable of scipy's Landau law."""
        return ((x - location) / scale - math.log(math.pi / 2)) * (2 / math.pi)

    def density(self, x: Array, *values: Array) -> Array:
        from scipy.stats import landau

        return landau.pdf(self._standard(x, *values))

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        from scipy.stats import landau

        above, below = landau.cdf([self._standard(high, *values), self._standard(low, *values)])
        return values[1] * (math.pi / 2) * (above - below)

    def constants(self) -> Array:
        return _landau_pieces()


@functools.cache
def _landau_pieces() -> Array:
    nodes = (1 - np.cos(np.linspace(0, np.pi, kinds.LANDAU_TERMS))) / 2
    z = np.sinh(kinds.LANDAU_START + kinds.LANDAU_STEP * np.add.outer(nodes, np.arange(kinds.LANDAU_PIECES)))
    heights = np.log(Landau(0, 1).density(z, np.zeros(1), np.ones(1))) + np.exp(-z - 1)
    return np.linalg.solve(np.vander(nodes), heights).T.ravel()


class StudentT(Peak):
    """(1 + z² / nu) to the power -(nu + 1) / 2, with z = (x - mean) / scale."""

    positive = ("scale", "nu")

    def __init__(self, mean: Argument, scale: Argument, nu: Argument) -> None:
        super().__init__(mean=mean, scale=scale, nu=nu)

    def density(self, x: Array, *values: Array) -> Array:
        mean, scale, nu = values
        return np.exp(-0.5 * (nu + 1) * np.log1p(((x - mean) / scale) ** 2 / nu))

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        mean, scale, nu = values
        share = symmetric_integral(lambda z: special.stdtr(nu, z), (low - mean) / scale, (high - mean) / scale)
        return scale * np.sqrt(nu) * special.beta(0.5, 0.5 * nu) * share
