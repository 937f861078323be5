"""Choosing the strength of regularisation. The statistics themselves are in `diagnostics`."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import FitError, InputError, UnsupportedError, unknown
from hepinfer.unfolding.diagnostics import Diagnostics, reached
from hepinfer.unfolding.job import Job
from hepinfer.unfolding.problem import Strengths

DEFAULT_CRITERION = "undersmooth"  # docs/unfolding.md has the study behind it
TOLERATED_BIAS = 0.25  # the mean of bias² / variance; a true bias of that size leaves a coverage of 63%
STEP = math.log(10) / 3  # of the grid, in the logarithm of a continuous strength


class NoSolutionError(FitError):
    """A criterion picks no strength in the range. `nearest` is the end that comes closest, if that has a meaning."""

    def __init__(self, message: str, nearest: float | None = None) -> None:
        super().__init__(message)
        self.nearest = nearest


class Choice(NamedTuple):
    criterion: str
    strength: float
    notes: tuple[str, ...] = ()


class Search:
    """The answers of one job along its strengths. Each statistic is computed once for each strength."""

    tolerance = 1e-5  # in the logarithm of a continuous strength

    def __init__(self, job: Job, family: Strengths, bounds: tuple[float, float] | None = None) -> None:
        self.job, self.family = job, family
        low, high = (family.low, family.high) if bounds is None else _checked(bounds)
        if family.whole:
            low, high = math.ceil(low), math.floor(high)
            if high < low:
                raise InputError(f"strength_range holds no whole number for {family.option}")
            count = 2 + int(math.log(max(high / low, 1)) / math.log(1.3))
            self.grid = sorted({round(point) for point in np.geomspace(low, high, count)} | {*range(low, min(high, 8))})
        else:
            self.grid = np.geomspace(low, high, max(round(math.log(high / low) / STEP), 8) + 1).tolist()
        self.beyond = family.unregularised if bounds is None else None
        self._known: dict[tuple[str, float], float] = {}
        self._variances: dict[float, Array] = {}
        self._latest: tuple[float, Diagnostics | None] = (math.nan, None)
        self.failure: Exception | None = None

    def at(self, strength: float) -> Diagnostics | None:
        """None if the algorithm fails there."""
        if self._latest[0] != strength:
            self._latest = (strength, None)
            try:
                answer = self.family.solve(strength)
            except (FitError, UnsupportedError) as error:
                self.failure = error
                return None
            jacobian = functools.partial(self.job.at(self.family.option, strength).jacobian, answer)
            self._latest = (strength, Diagnostics(self.job.problem, answer, jacobian))
        return self._latest[1]

    def statistic(self, name: str, strength: float) -> float:
        """A method or property of `Diagnostics`; NaN where there is no answer."""
        if (name, strength) not in self._known:
            try:
                found = getattr(self.at(strength), name, math.nan)
                self._known[name, strength] = float(found() if callable(found) else found)
                if name == "mse" and self._latest[1] is not None:
                    self._variances[strength] = self._latest[1].true_variances()
            except (FitError, UnsupportedError) as error:
                self._known[name, strength], self.failure = math.nan, error
        return self._known[name, strength]

    def variances(self, strength: float) -> Array:
        """Of the true bins; NaN where there is no answer."""
        self.statistic("mse", strength)
        return self._variances.get(strength, np.full(1, np.nan))

    def along(self, name: str) -> Array:
        return np.array([self.statistic(name, strength) for strength in self.grid])

    def no_solution(self, why: str, nearest: float | None = None) -> Exception:
        if self.failure is not None and all(map(math.isnan, self._known.values())):
            return self.failure
        span = f"{self.family.option} from {self.grid[0]:.3g} to {self.grid[-1]:.3g}"
        return NoSolutionError(f"has no solution for {span}: {why}", nearest)


def _checked(bounds: Any) -> tuple[float, float]:
    try:
        low, high = map(float, bounds)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 1e-100 <= low < high <= 1e100:
        raise InputError(f"strength_range must be two increasing positive numbers, not {bounds!r}")
    return low, high


def _crossing(search: Search, name: str, target: Callable[[Search, float], float]) -> float:
    """The strongest regularisation at which a statistic falls to its target."""

    def excess(strength: float) -> float:
        return math.log(max(search.statistic(name, strength), 1e-300) / target(search, strength))

    above, first = None, None
    for strength in search.grid:
        if math.isnan(found := excess(strength)):
            continue
        first = first or strength
        if found > 0:
            above = strength
        elif above is not None:
            return _root(search, excess, above, strength)
    if above is not None:
        lowest = f"{search.statistic(name, above):.4g}"
        raise search.no_solution(f"its statistic ends at {lowest}, above {target(search, above):g}", above)
    if first is not None and search.family.whole:
        return first
    raise search.no_solution("its statistic is below the target even for the smoothest answer", first)


def _root(search: Search, excess: Callable[[float], float], low: Any, high: Any) -> float:
    if search.family.whole:
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if excess(middle) <= 0 else (middle, high)
        return high
    from scipy.optimize import brentq

    ends = {math.log(low): low, math.log(high): high}  # so that what is known there is found again
    root = brentq(lambda x: np.nan_to_num(excess(ends.get(x) or math.exp(x)), nan=1.0), *ends, xtol=search.tolerance)
    return ends.get(root) or math.exp(root)


def _refine(search: Search, name: str, place: int) -> float:
    """The minimum between the neighbours of a point of the grid."""
    low, high = search.grid[max(place - 1, 0)], search.grid[place + 1]

    def value(strength: float) -> float:
        return float(np.nan_to_num(search.statistic(name, strength), nan=1e300))

    if search.family.whole:
        return _root(search, lambda k: value(k) - value(k + 1), low - 1, high)
    from scipy.optimize import minimize_scalar

    bounds = math.log(low), math.log(high)
    return math.exp(minimize_scalar(lambda x: value(math.exp(x)), bounds=bounds, options={"xatol": search.tolerance}).x)


def _last_minimum(search: Search, name: str) -> float:
    """The estimated bias collapses with the answer, so minima at stronger regularisation are false."""
    grid, whole = search.grid, search.family.whole
    for place in range(len(grid) - 2, -1 if whole else 0, -1):
        after, here = search.statistic(name, grid[place + 1]), search.statistic(name, grid[place])
        if here < after * (1 - 1e-9) and (not place or here <= search.statistic(name, grid[place - 1])):
            return _refine(search, name, place)
    undefined = np.isnan(search.along(name)).any() and name == "weighted_mse"
    raise search.no_solution(
        "its statistic has no minimum" + " among the answers that are all positive" * bool(undefined)
    )


def _lowest_correlation(search: Search) -> float:
    values = np.nan_to_num(search.along("global_correlation"), nan=1.0)
    place = int(values.argmin())
    if values[place] > min(values[-1], 1.0 if search.family.whole else values[0]) - 1e-7:
        raise search.no_solution("the mean global correlation has no minimum inside")
    return _refine(search, "global_correlation", place)


def _corner(search: Search) -> float:
    """Where the curve of ln(penalty) against ln(misfit) bends most sharply."""
    from scipy.interpolate import CubicSpline

    points = np.array([[search.statistic(name, each) for name in ("misfit", "penalty")] for each in search.grid])
    usable = (points > 1e-300).all(axis=1)
    if usable.sum() < 4:
        raise search.no_solution("the L-curve has fewer than four points")
    logs = np.log(search.grid)[usable]
    curve = CubicSpline(logs, np.log(points[usable]))
    fine = logs if search.family.whole else np.linspace(logs[0], logs[-1], 50 * len(logs))
    (dx, dy), (ddx, ddy) = curve(fine, 1).T, curve(fine, 2).T
    speed = np.hypot(dx, dy)
    moving = speed > 0.02 * speed.max()  # where the curve stands still, its bends are too small to be seen
    curvature = np.where(moving, (dy * ddx - dx * ddy) / np.maximum(speed, 1e-100) ** 3, -np.inf)
    middle = curvature[1:-1]
    peaks = np.where((middle >= curvature[:-2]) & (middle >= curvature[2:]) & moving[:-2] & moving[2:], middle, 0.0)
    if peaks.max() <= 0:
        raise search.no_solution("the L-curve has no corner")
    strength = math.exp(fine[peaks.argmax() + 1])
    return round(strength) if search.family.whole else strength


def _undersmoothed(search: Search) -> float:
    """Go from the least MSE among answers that fit the data to a multiple of its variance and a small bias."""
    grid = search.grid
    count = int(reached(search.job.problem).sum())
    margin = 1.5 * math.sqrt(2 * count)
    fitting = next((k for k, each in enumerate(grid) if search.statistic("misfit", each) <= count + margin), None)
    if fitting is None:  # no answer fits, so the closest sets the standard
        if np.isnan(misfits := search.along("misfit")).all():
            raise search.no_solution("the algorithm gives no answer")
        fitting = int(np.argmax(misfits <= np.nanmin(misfits) + margin))
    mse = functools.partial(search.statistic, "mse")
    while fitting + 1 < len(grid) and mse(grid[fitting]) > mse(grid[fitting + 1]):
        fitting += 1
    base, goal = search.variances(grid[fitting]), math.log(search.family.undersmoothing)

    def shortfall(strength: float) -> float:
        """Bins that collapse to zero lose their variance; they count as unchanged."""
        growth = search.variances(strength) / np.where(base > 0, base, np.inf)
        biased = math.log(max(search.statistic("relative_bias", strength), 1e-300) / TOLERATED_BIAS)
        return float(np.maximum(goal - np.log(np.maximum(growth, 1.0)).mean(), biased))

    for low, high in itertools.pairwise(grid[fitting:]):
        if math.isnan(left := shortfall(high)):
            return low
        if left <= 0:
            if search.family.whole:
                return _root(search, shortfall, low, high)
            return high * (low / high) ** (left / (left - shortfall(low)))
    return search.beyond or grid[-1]


CRITERIA: dict[str, Callable[[Search], float]] = {
    "undersmooth": _undersmoothed,
    "mse": lambda search: _last_minimum(search, "mse"),
    "weighted-mse": lambda search: _last_minimum(search, "weighted_mse"),
    "delta-ln-l": lambda search: _crossing(search, "delta_ln_l", lambda s, x: s.statistic("measured_count", x) / 2),
    "chi2-eff": lambda search: _crossing(search, "chi2_eff", lambda s, x: 1.0),
    "chi2-bias": lambda search: _crossing(search, "chi2_bias", lambda s, x: s.statistic("true_count", x)),
    "l-curve": _corner,
    "global-correlation": _lowest_correlation,
}


def choose(search: Search, criterion: str | None) -> Choice:
    """A criterion that was asked for must have a solution. The default settles for the nearest end, and says so."""
    name = str(criterion or search.family.criterion or DEFAULT_CRITERION).strip().lower().replace("_", "-")
    if name not in CRITERIA:
        raise InputError(unknown("criterion", criterion, CRITERIA))
    try:
        return Choice(name, CRITERIA[name](search))
    except NoSolutionError as error:
        message = f"the criterion {name!r} {error}"
        if criterion is not None or error.nearest is None:
            raise NoSolutionError(f"{message}; choose another, or give {search.family.option}") from None
        return Choice(name, error.nearest, (f"{message}; that end of the range is used",))
