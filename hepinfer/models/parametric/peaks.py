"""Shapes with a location and a width."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.models.parametric.arguments import Argument
from hepinfer.models.parametric.jets import Expansion, gram, sums
from hepinfer.models.parametric.shape import Leaf, exp_integral, symmetric_integral
from hepinfer.stats.integration import LADDER

ROOT_TWO_PI = math.sqrt(2 * math.pi)


class Peak(Leaf):
    """The first two arguments are the location and the width."""

    def knots(self, *values: float) -> Array:
        return values[0] + abs(values[1]) * LADDER

    def scales(self, *values: Array) -> Sequence[Array]:
        return [values[1], *values[1:]]


class Gaussian(Peak):
    positive, logarithmic = ("sigma",), True

    def __init__(self, mean: Argument, sigma: Argument) -> None:
        super().__init__(mean=mean, sigma=sigma)

    def density(self, x: Array, *values: Array) -> Array:
        return np.exp(-0.5 * ((x - values[0]) / values[1]) ** 2)

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        mean, sigma = values
        return ROOT_TWO_PI * sigma * symmetric_integral(special.ndtr, (low - mean) / sigma, (high - mean) / sigma)

    def expand(self, x: Array, values: Sequence[Array], active: Sequence[int], steps: Array) -> Expansion:
        inverse = 1 / values[1]
        z = (x - values[0]) * inverse
        square = z * z
        if not active:
            return Expansion.linear(-0.5 * square)
        slopes = np.empty((2, *z.shape))
        np.multiply(z, inverse, out=slopes[0])
        np.multiply(square, inverse, out=slopes[1])

        def curvature(weights: Array) -> Array:
            first, second = sums(slopes, weights).T
            entries = np.array([[weights.sum(axis=-1) * inverse[:, 0], 2 * first], [2 * first, 3 * second]])
            return entries.T * -inverse[..., None]

        return Expansion(-0.5 * square, slopes, curvature).select(active)


class _PowerTails(Peak):
    """A Gaussian core that turns into a power law, alpha widths from the mean, on one or both sides."""

    logarithmic = True

    def _tails(self, values: Sequence[Array]) -> list[tuple[Array, Array, Array, Array]]:
        """For each tail: its side (-1 for the low one), |alpha|, n, and the sign of alpha as given."""
        raise NotImplementedError

    def density(self, x: Array, *values: Array) -> Array:
        return np.exp(self.expand(x, values, (), np.zeros(0)).value)

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        mean, sigma = values[:2]
        low, high = (low - mean) / sigma, (high - mean) / sigma
        core, total = [low, high], np.zeros(1)
        for side, alpha, n, _ in self._tails(values):
            logs = [np.log1p(alpha / n * np.maximum(side * end - alpha, 0)) for end in (low, high)]
            near, length = np.minimum(*logs), np.abs(logs[1] - logs[0])
            total = total + n / alpha * np.exp((1 - n) * near - 0.5 * alpha**2) * exp_integral(1 - n, length)
            core = [side * np.minimum(side * end, alpha) for end in core]
        return sigma * (total + ROOT_TWO_PI * symmetric_integral(special.ndtr, *core))

    def expand(self, x: Array, values: Sequence[Array], active: Sequence[int], steps: Array) -> Expansion:
        """In a tail the logarithm is -alpha²/2 - n ln u, with u = 1 + alpha (|z| - alpha) / n."""
        inverse = 1 / values[1]
        core = z = (x - values[0]) * inverse
        logarithm, tails = np.zeros(1), []
        for side, alpha, n, sign in self._tails(values):
            beyond = np.maximum(side * z - alpha, 0)
            excess = beyond * (alpha / n)
            log_u = np.log(1 + excess)
            core, logarithm = core - side * beyond, logarithm - n * log_u
            tails.append((side, alpha, n, sign, beyond, excess, log_u))
        logarithm = logarithm - 0.5 * core * core
        if not active:
            return Expansion.linear(logarithm)
        slopes, fall, over_u = np.empty((len(values), *z.shape)), core, []  # fall = -d ln g / dz
        for k, (_, alpha, _, sign, beyond, excess, log_u) in enumerate(tails):
            over_u.append(1 / (1 + excess))
            fall = fall * over_u[k]
            slopes[2 + 2 * k] = sign * ((alpha - beyond) * over_u[k] - alpha)
            slopes[3 + 2 * k] = excess * over_u[k] - log_u
        np.multiply(fall, inverse, out=slopes[0])
        np.multiply(slopes[0], z, out=slopes[1])

        def curvature(weights: Array) -> Array:
            total, by_z = np.zeros((len(z), len(values), len(values))), -weights
            levers = np.array([np.broadcast_to(-inverse, z.shape), -inverse * z])  # dz by the mean and by sigma
            for k, (side, alpha, n, sign, beyond, excess, _) in enumerate(tails):
                own, inside = slice(2 + 2 * k, 4 + 2 * k), weights * (beyond > 0)
                rates = np.array([sign * (beyond - alpha), -excess]) * over_u[k]  # n × d ln u by alpha and by n
                scaled = rates * (inside / n)
                total[:, own, own] = gram(scaled, rates)
                total[:, 2 + 2 * k, 2 + 2 * k] += np.vecdot(inside, 2 * over_u[k] - 1)
                mixed = scaled * fall
                mixed[0] -= (side * sign) * inside * over_u[k]
                total[:, :2, own] = gram(levers, mixed)
                total[:, own, :2] = total[:, :2, own].mT
                by_z = by_z + inside * (1 + fall * fall / n)
            first, second = sums(slopes[:2], weights).T * inverse[:, 0]
            total[:, :2, :2] = gram(levers * by_z, levers) - np.array([[0 * first, first], [first, 2 * second]]).T
            return total

        return Expansion(logarithm, slopes, curvature).select(active)

    def knots(self, *values: float) -> Array:
        joints = [side * alpha for side, alpha, _, _ in self._tails(np.array(values))]  # type: ignore[arg-type]
        return values[0] + values[1] * np.append(LADDER, joints)


class CrystalBall(_PowerTails):
    """The tail is on the low side for a positive alpha and on the high side for a negative one, as in RooCBShape."""

    positive = ("sigma", "n")

    def __init__(self, mean: Argument, sigma: Argument, alpha: Argument, n: Argument) -> None:
        super().__init__(mean=mean, sigma=sigma, alpha=alpha, n=n)

    def _tails(self, values: Sequence[Array]) -> list[tuple[Array, Array, Array, Array]]:
        sign = np.sign(values[2])
        return [(-sign, np.abs(values[2]), values[3], sign)]


class DoubleCrystalBall(_PowerTails):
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

    def _tails(self, values: Sequence[Array]) -> list[tuple[Array, Array, Array, Array]]:
        one = np.ones(())
        return [(-one, values[2], values[3], one), (one, values[4], values[5], one)]


class BreitWigner(Peak):
    """1 / ((x - mass)² + width² / 4): the width is the full one at half height."""

    positive = ("width",)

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


class Landau(Peak):
    """ROOT's convention: the most probable value is location - 0.22278 scale."""

    positive = ("scale",)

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
