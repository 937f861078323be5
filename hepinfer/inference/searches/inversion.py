"""Inverting CLs: the observed limit and the five expected ones."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri_exp

from hepinfer.arrays import Array
from hepinfer.errors import FitError
from hepinfer.inference.searches.asymptotic import Asymptotic
from hepinfer.inference.searches.exact import Exact
from hepinfer.inference.searches.sampled import Sampled
from hepinfer.inference.searches.search import BANDS, Verdict
from hepinfer.solve.crossing import first_root

CURVES = 1 + len(BANDS)  # the observed one first
GRID = 2**0.25  # toys are thrown at its powers, so that separate jobs share their points
STRAIGHT = 0.8  # standard deviations over which a curve is interpolated, at most
MOST_TOYS = 1_000_000  # for each hypothesis at one point
ENDLESS = 1000.0  # times the scale of a limit: where toys look whether a curve ever crosses
ONE_TOY_ERROR = 0.6  # the usual relative error of a limit, times the root of the number of toys


class Limits(NamedTuple):
    values: list[float]
    errors: list[float]
    verdicts: dict[float, Verdict]


def log_curves(verdict: Verdict) -> Array:
    return np.array([verdict.log_cls, *verdict.expected])


def _straightened(log_cls: float) -> float:
    """A rising function of CLs that is nearly proportional to the tested value."""
    return -float(ndtri_exp(log_cls - math.log(2)))


def solve_limits(calculator: Asymptotic | Exact, cl: float, guess: float, best: float) -> Limits:
    """Each curve is solved from the points that the others have left. `best` is the observed estimate."""
    level = _straightened(math.log1p(-cl))
    expected: dict[float, tuple[float, ...]] = {}

    def band(index: int) -> Callable[[float], float]:
        def excess(mu: float) -> float:
            if mu not in expected:
                expected[mu] = calculator.expected(mu)
            return _straightened(expected[mu][index]) - level

        return excess

    def solve(excess: Callable[[float], float], start: float, known: list[float]) -> float:
        points = [(0.0, -level), *((mu, excess(mu)) for mu in known)]
        above = min((point for point in points if point[1] > 0), default=None)
        below = max(point for point in points if point[1] < 0 and (above is None or point < above))
        if above is not None and above[1] < math.inf:
            start = below[0] - below[1] * (above[0] - below[0]) / (above[1] - below[1])
        elif below[0] > 0:
            start = below[0] * level / max(level + below[1], 0.1 * level)
        root = first_root(excess, below, max(start, below[0] * (1 + 1e-9)), tolerance=calculator.tolerance)
        return math.inf if root is None else root

    bands: dict[int, float] = {}
    for index in range(len(BANDS)):  # above a band that never crosses, none does
        bands[index] = math.inf if math.inf in bands.values() else solve(band(index), guess, list(expected))
    finite = sorted({mu for mu in bands.values() if mu < math.inf})
    # Two smaller values complete the curves, and CLs is flat up to the estimate, which the search must step over.
    finite += [share * min(finite, default=guess) for share in (0.25, 0.6)] + [best] * (best > max(finite, default=0))
    verdicts = {mu: calculator.test(mu) for mu in finite}

    def observed(mu: float) -> float:
        if mu not in verdicts:
            verdicts[mu] = calculator.test(mu)
        return _straightened(verdicts[mu].log_cls) - level

    values = [solve(observed, guess, finite), *(bands[index] for index in range(len(BANDS)))]
    return Limits(values, [0.0] * CURVES, verdicts)


def sample_limits(
    calculator: Sampled, cl: float, guesses: list[float], scale: float, precision: float | None
) -> Limits:
    """Walk the grid to each curve's crossing, then add toys around the observed one until it has the precision.

    `guesses` are infinite where the formulae find no limit, and `scale` then stands in.
    """
    level = _straightened(math.log1p(-cl))
    verdicts: dict[float, Verdict] = {}  # by the power of GRID
    toys: dict[float, int] = {}

    planned = {math.floor(math.log(guess, GRID)) + end for guess in guesses if guess < math.inf for end in (0, 1)}
    refining = precision is not None

    def toys_ahead(power: float) -> int:
        """An estimate, and at least one, of the toys still to come after those at `power`."""
        wanted = min((ONE_TOY_ERROR / precision) ** 2, MOST_TOYS) if refining and precision else 0
        added = max(wanted - max(toys.values(), default=calculator.toys), 0)
        return max(2 * calculator.toys * len(planned - {power, *verdicts}) + 4 * round(added), 1)

    def excess(curve: int, power: float) -> float:
        if power not in verdicts:
            calculator.run.ahead = toys_ahead(power)
            verdicts[power] = calculator.test(GRID**power, toys.get(power))
        return _straightened(log_curves(verdicts[power])[curve]) - level

    def bracket(curve: int, guess: float) -> tuple[float, float]:
        left: float = math.floor(math.log(guess, GRID))
        for _ in range(60):
            if excess(curve, left) >= 0:
                left -= 1
            elif excess(curve, left + 1) < 0:
                left += 1
            else:
                break
        else:
            raise FitError("CLs from toys does not cross the level; more toys may be needed, or there is no limit")
        right = left + 1
        # After a large excess one step spans many standard deviations, which no straight line describes.
        while right - left > 1e-6 and excess(curve, right) - excess(curve, left) > STRAIGHT:
            middle = 0.5 * (left + right)
            left, right = (middle, right) if excess(curve, middle) < 0 else (left, middle)
        return left, right

    def crossing(curve: int, guess: float) -> tuple[float, float, tuple[float, float]]:
        if guess == math.inf and excess(curve, far := math.ceil(math.log(ENDLESS * scale, GRID))) < 0:
            return math.inf, 0.0, (far, far)
        left, right = bracket(curve, guess if guess < math.inf else scale)
        low, high = excess(curve, left), excess(curve, right)
        if high == math.inf:  # the model ends here
            return GRID**right, 0.0, (left, right)
        share, width = low / (low - high), GRID**right - GRID**left
        noise = math.hypot((1 - share) * _noise(verdicts[left], curve), share * _noise(verdicts[right], curve))
        slope, overall = (high - low) / width, level / GRID**left
        if right - left == 1:  # the slope between two noisy points is itself noisy
            slope = min(max(slope, 0.5 * overall), 2 * overall) if curve == 0 else overall
        return GRID**left + share * width, noise / slope, (left, right)

    value, error, ends = crossing(0, guesses[0])
    while precision is not None and error > precision * value:
        present = min(toys.get(end, calculator.toys) for end in ends)
        if present >= MOST_TOYS:
            break
        growth = 2 ** min(math.ceil(2 * math.log2(error / (precision * value))), 3)
        for end in ends:
            toys[end] = max(toys.get(end, 0), min(present * growth, MOST_TOYS))
            del verdicts[end]
        value, error, ends = crossing(0, value)
    refining = False
    found = [(value, error, ends), *(crossing(curve, guesses[curve]) for curve in range(1, CURVES))]
    by_value = {GRID**power: verdict for power, verdict in verdicts.items()}
    return Limits([entry[0] for entry in found], [entry[1] for entry in found], by_value)


def _noise(verdict: Verdict, curve: int) -> float:
    log_cls, error = log_curves(verdict)[curve], (verdict.cls_error, *verdict.expected_errors)[curve]
    return _straightened(log_cls - error) - _straightened(log_cls)
