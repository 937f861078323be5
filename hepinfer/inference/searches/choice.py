"""Choosing a calculator. docs/searches.md gives the rule and the study behind its thresholds."""

import math

import numpy as np

from hepinfer.errors import UnsupportedError
from hepinfer.fitting.crossing import rise
from hepinfer.inference.searches import exact
from hepinfer.inference.searches.search import Search

MOST_OUTCOMES = 20_000  # for each hypothesis, beyond which toys are quicker
ENOUGH_EVENTS = 40.0
MOST_SKEW = 0.08


def effective_events(search: Search, mu: float) -> float:
    """The count of a single bin whose likelihood ratio would be as skewed as the model's.

    It is taken under the background, and under the observed data if they are fewer.
    """
    background, both = search.yields(0.0), search.yields(mu)
    counts = search.model.counts(search.point(0.0), search.model.data)
    if background is None or both is None or counts is None:
        return 0.0
    changed = both != background
    if (background[changed] <= 0).any() or (both[changed] <= 0).any() or not changed.any():
        return 0.0
    weights = np.abs(np.log(both[changed] / background[changed]))
    weights /= weights.max()
    events = [
        np.sum(weights**2 * n) ** 3 / max(np.sum(weights**3 * n) ** 2, 1e-300)
        for n in (background[changed], counts[0][changed])
    ]
    return float(min(events))


def skew(search: Search, mu: float) -> float:
    """In the Gaussian limit, the background is as far from `mu` as `mu` is from the background. The relative mismatch."""
    there, back = rise(search.background_asimov, mu), rise(search.asimov(mu), 0.0)
    return abs(math.sqrt(back / there) - 1) if 0 < there < math.inf else 1.0


def choose(search: Search, reach: float, typical: float) -> tuple[str, str]:
    """The calculator and the reason. `reach` is the largest value that will be tested, and `typical` the deciding one."""
    model = search.model
    drawn = search.priors and model.free_nuisances
    points = (search.point(mu) for mu in (0.0, reach))
    if not drawn and all(model.enumerate(point, exact.TAIL, MOST_OUTCOMES) is not None for point in points):
        return "exact", "the likely outcomes are few enough to sum"
    if drawn:
        return "toys", f"the {search.convention} convention draws nuisance parameters from their priors"
    if search.statistic.deviate is None:
        return "toys", f"the statistic {search.name} has no asymptotic formula"
    try:
        model.generate(search.point(0.0), np.random.default_rng(0), 1)
    except UnsupportedError:
        return "asymptotic", "the model cannot generate toys, so the formulae could not be checked"
    if typical == 0:
        return "asymptotic", "there is no signal to tell from the background"
    has_counts = search.yields(0.0) is not None
    events = effective_events(search, typical)
    if has_counts and events < ENOUGH_EVENTS:
        return "toys", f"the result rests on about {events:.2g} events, and asymptotic formulae need {ENOUGH_EVENTS:g}"
    try:
        mismatch = skew(search, typical)
    except UnsupportedError:
        return "toys", "the model has no Asimov data"
    # Without counts to go by, only a likelihood that is all but a parabola is trusted.
    if mismatch > (MOST_SKEW if has_counts else 0.1 * MOST_SKEW):
        return "toys", f"the likelihood departs from the Gaussian limit by {mismatch:.0%}"
    rests = f"the result rests on about {events:.3g} events and " if has_counts else ""
    return "asymptotic", f"{rests}the likelihood is within {max(mismatch, 0.001):.1%} of the Gaussian limit"
