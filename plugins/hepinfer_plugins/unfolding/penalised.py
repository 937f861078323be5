"""The maximum of alpha × ln L + S by Newton's method, and its derivatives by implicit differentiation."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import FitError, InputError, UnsupportedError, unknown
from hepinfer_plugins.unfolding.inversion import require_full_rank
from hepinfer_plugins.unfolding.regularisers import Regulariser

MOST_STEPS = 300
BARRIER = 1e-8  # the count that stands in for an empty bin, and so keeps its expectation positive
LARGE = 300  # from this many true bins on, conjugate gradients from an old factorisation beat a new one


def counts_noise(data: Array, expected: Array) -> hi.Noise:
    """The fitted variances. An empty bin has at least that of one event, lest a fit that ends at zero claim 0 ± 0."""
    return hi.Noise(np.maximum(expected, 1 - data), poisson=True)


class PenalisedFit:
    """Minimises -ln L + penalty / alpha. With `conserve`, the refolded total equals that of the data."""

    def __init__(self, problem: hi.UnfoldingProblem, regulariser: Regulariser, likelihood: str, conserve: bool) -> None:
        if likelihood not in ("auto", "poisson", "chi2"):
            raise InputError(unknown("likelihood", likelihood, ("auto", "poisson", "chi2")))
        if likelihood == "poisson" and not problem.noise.poisson:
            raise UnsupportedError("the Poisson likelihood needs plain counts, not weighted or subtracted data")
        self.problem, self.regulariser, self.conserve = problem, regulariser, conserve
        self.matrix, self.noise = problem.matrix, problem.noise.floored()
        self.efficiency = self.matrix.sum(axis=0)
        self.reached = self.matrix.any(axis=1)  # other measured bins are made to agree, and so drop out
        self.data, self.background = (np.where(self.reached, each, 1.0) for each in (problem.data, problem.background))
        self.total = float((self.data - self.background).sum())
        self.poisson = likelihood == "poisson" or (likelihood == "auto" and problem.noise.poisson and self.total > 0)
        if self.poisson and self.total <= 0:
            raise UnsupportedError(
                "the data hold no more events than the background, so only a chi-square can fit them"
            )
        self.start = problem.prior * (self.total / (self.efficiency @ problem.prior))
        self._solutions: dict[float, Array] = {}
        self._old_factor: tuple[Array, Array] | None = None

    @cached_property
    def _chi2_information(self) -> Array:
        white = self.noise.whiten(self.matrix)
        return white.T @ white

    @cached_property
    def information(self) -> Array:
        """For each true bin, roughly the curvature of -ln L if its neighbours move with it."""
        expected = self.matrix @ self.start + self.background
        variances = np.maximum(expected, 1.0) if self.poisson else self.noise.variances
        return (self.matrix.sum(axis=1) / variances) @ self.matrix

    def _objective(self, values: Array, alpha: float, counts: Array) -> float:
        expected = self.matrix @ values + self.background
        if not self.poisson:
            misfit = np.square(self.noise.whiten(expected - self.data)).sum() / 2
        elif expected.min() > 0:
            misfit = (expected - counts).sum() + counts @ np.log(counts / expected)
        else:
            return math.inf
        return float(misfit + self.regulariser.value(values) / alpha)

    def factor(self, values: Array, alpha: float, weights: Array | None) -> Array:
        """Cholesky's factor of the Hessian. `weights` are the curvatures of -ln L in the measured bins, if Poisson."""
        if weights is None:
            information = self._chi2_information
        else:
            scaled = self.matrix * np.sqrt(weights)[:, None]
            information = scaled.T @ scaled
            del scaled
        for safe in (False, True):
            hessian = self.regulariser.hessian(values, safe)
            hessian /= alpha
            hessian += information
            if self.conserve:  # changes no step that keeps the total, but makes the others uphill
                hessian += np.outer(self.efficiency, self.efficiency * (10 / self.noise.variances.sum()))
            diagonal = hessian.diagonal().copy()
            factor, failed = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True)
            if not failed and (factor.diagonal() ** 2 > 1e-14 * diagonal).all():
                return factor
        if len(values) < LARGE:
            require_full_rank(self.matrix)
        raise FitError(f"at alpha = {alpha:.3g}, the data and the penalty do not determine every true bin")

    def _solver(self, factor: Array, scale: Array | float = 1.0) -> Callable[[Array], Array]:
        """The inverse Hessian, within the steps that keep the total if that is conserved."""

        def solve(right: Array) -> Array:
            return scale * blas.dtrsv(factor, blas.dtrsv(factor, scale * right, lower=1), lower=1, trans=1)

        if not self.conserve:
            return solve
        along = solve(self.efficiency)
        return lambda right: solve(right) - along * ((along @ right) / (along @ self.efficiency))

    def _newton_step(self, values: Array, alpha: float, weights: Array | None, downhill: Array) -> Array:
        if len(values) < LARGE:
            return self._solver(self.factor(values, alpha, weights))(downhill)

        def curve(direction: Array) -> Array:
            folded = self.matrix @ direction
            weighted = self.noise.weigh(folded) if weights is None else weights * folded
            return weighted @ self.matrix + self.regulariser.curve(values, direction) / alpha

        # The sizes of the Hessian's diagonal, which follow the values under an entropy, rescale the old factor.
        sizes = self.regulariser.diagonal(values) / alpha + self.information
        if self._old_factor is not None:
            factor, old_sizes = self._old_factor
            step = _conjugate_gradients(
                curve, self._solver(factor, np.sqrt(old_sizes / sizes)), downhill, len(values) // 60
            )
            if step is not None:
                return step
        self._old_factor = None
        self._old_factor = self.factor(values, alpha, weights), sizes
        return self._solver(self._old_factor[0])(downhill)

    def _minimise(self, alpha: float, values: Array) -> Array:
        """Empty bins are barriers, lowered step by step and with multipliers, as in interior-point methods."""
        empty = (self.data == 0) & self.poisson
        barrier = 1e-2 if empty.any() else BARRIER
        expected = self.matrix @ values + self.background
        multipliers = np.ones(len(expected))
        for _ in range(MOST_STEPS):
            counts = np.where(empty, barrier, self.data)
            if self.poisson:
                pull = counts / expected - 1
                weights = np.where(empty, multipliers, pull + 1) / expected
            else:
                pull, weights = self.noise.weigh(self.data - expected), None
            downhill = pull @ self.matrix - self.regulariser.gradient(values) / alpha
            step = self._newton_step(values, alpha, weights, downhill)
            gain = float(downhill @ step)
            values, length = self._line_search(values, alpha, counts, step, gain)
            before, expected = expected, self.matrix @ values + self.background
            if weights is not None and empty.any():
                aim = counts / before - weights * (self.matrix @ step)
                multipliers = np.clip(
                    aim, np.maximum(0.01 * multipliers, 1e-2 * barrier / expected), 1e6 * barrier / expected
                )
            # A bin that a long step has thrown to nearly zero gains next to nothing while it climbs back.
            climbing = self.regulariser.positive and (step > 0.1 * values).any()
            if gain < 1e-9 and barrier <= BARRIER and not climbing:
                return values
            if gain < max(barrier * empty.sum(), 1e-9) or length == 1:
                barrier = max(barrier / 10, BARRIER)
        raise FitError(f"the unfolding did not converge at alpha = {alpha:.3g}")

    def _line_search(self, values: Array, alpha: float, counts: Array, step: Array, gain: float) -> tuple[Array, float]:
        here = self._objective(values, alpha, counts)
        rounding = 1e-12 * (abs(here) + np.abs(counts).sum() * self.poisson) + 1e-10
        for length in 0.5 ** np.arange(60):
            moved = self.regulariser.move(values, length * step)
            if self.conserve and self.total > 0:
                moved *= self.total / (self.efficiency @ moved)
            if self._objective(moved, alpha, counts) <= here - 1e-4 * length * gain + rounding:
                return moved, length
        raise FitError(f"the unfolding did not converge at alpha = {alpha:.3g}")

    def values(self, alpha: float) -> Array:
        if alpha not in self._solutions:
            nearest = min(self._solutions, key=lambda known: abs(math.log(known / alpha)), default=None)
            start = self.start if nearest is None else self._solutions[nearest]
            if self.poisson and not self.data.all():  # away from the barrier
                start = 0.99 * start + 0.01 * self.start
            self._solutions[alpha] = self._minimise(alpha, start)
        return self._solutions[alpha]

    def solve(self, alpha: float) -> hi.Unfolded:
        values = self.values(alpha)
        derivatives = _Derivatives(self, alpha, values)
        return hi.Unfolded(
            values,
            lambda: derivatives.jacobian,
            derivatives.sensitivity,
            derivatives.noise,
            self.regulariser.value(values),
            positive=self.regulariser.positive,
        )


def _conjugate_gradients(
    curve: Callable[[Array], Array], precondition: Callable[[Array], Array], right: Array, most: int
) -> Array | None:
    """Solves curve(x) = right to a few digits, or gives up."""
    solution, residual = np.zeros(len(right)), right
    direction = precondition(residual)
    first = size = residual @ direction
    for _ in range(most):
        curved = curve(direction)
        if direction @ curved <= 0:
            return None
        length = size / (direction @ curved)
        solution, residual = solution + length * direction, residual - length * curved
        towards = precondition(residual)
        before, size = size, residual @ towards
        if size <= 1e-4 * first:
            return solution
        direction = towards + (size / before) * direction
    return None


class _Derivatives:
    """At the minimum the gradient stays zero, which fixes how the values move with the data and the response."""

    def __init__(self, fit: PenalisedFit, alpha: float, values: Array) -> None:
        self.fit, self.alpha, self.values = fit, alpha, values
        self.expected = fit.matrix @ values + fit.background
        self.noise = counts_noise(fit.data, self.expected) if fit.poisson else fit.noise
        # An empty bin has no curvature of its own, and takes the expected one.
        self.ratio = 1 + np.minimum(fit.data, 1.0) * (fit.data / self.expected - 1) if fit.poisson else None

    @cached_property
    def _inverse(self) -> tuple[Array, Array]:
        """The inverse Hessian at a fixed total, and the change of the values with that total."""
        fit, weights = self.fit, None if self.ratio is None else self.ratio / self.noise.variances
        inverse = lapack.dpotri(fit.factor(self.values, self.alpha, weights), lower=True, overwrite_c=True)[0]
        inverse += np.tril(inverse, -1).T
        if not fit.conserve:
            return inverse, np.zeros(len(inverse))
        along = inverse @ fit.efficiency
        by_total = along / (along @ fit.efficiency)
        inverse -= np.outer(by_total, along)
        return inverse, by_total

    def _through_pulls(self, factors: Array | float) -> Array:
        """The derivatives by something that adds `factors` to the residual of each measured bin, and 1 to the total."""
        inverse, by_total = self._inverse
        derivatives = self.noise.weigh(self.fit.matrix @ inverse).T
        derivatives *= factors
        derivatives += by_total[:, None]
        derivatives *= self.fit.reached
        return derivatives

    @cached_property
    def jacobian(self) -> Array:
        data = self.fit.data
        if self.fit.poisson or not self.noise.poisson:
            return self._through_pulls(1.0)
        # In a chi-square of counts, the weights move with the data too.
        return self._through_pulls(np.divide(self.expected, data, out=np.ones(len(data)), where=data > 0))

    def sensitivity(self) -> hi.Sensitivity:
        fit, (inverse, by_total) = self.fit, self._inverse
        pull = fit.data / self.expected - 1 if fit.poisson else fit.noise.weigh(fit.data - self.expected)
        by_background = -self._through_pulls(1.0 if self.ratio is None else self.ratio)
        multiplier = by_total @ (pull @ fit.matrix - fit.regulariser.gradient(self.values) / self.alpha)
        by_prior = fit.regulariser.by_prior(self.values)
        by_prior = None if by_prior is None else inverse @ by_prior / -self.alpha
        return hi.Sensitivity(by_background, [(by_background, self.values)], [(inverse, pull - multiplier)], by_prior)
