"""Choosing a calculator. docs/searches.md gives the rule and the study behind its thresholds."""

import math

import numpy as np

from hepinfer.errors import UnsupportedError
from hepinfer.fitting.crossing import rise
from hepinfer.fitting.profile import Profile
from hepinfer.inference.searches import exact
from hepinfer.inference.searches.elsewhere import searched_positions
from hepinfer.inference.searches.search import Search
from hepinfer.toys.streams import DEFAULT_SEED, stream

MOST_OUTCOMES = 20_000  # for each hypothesis, beyond which toys are quicker
ENOUGH_EVENTS = 40.0
# For (exclusion, discovery): 0.1 in Z asks more of the formulae than 5% in a limit.
MOST_SKEW = (0.03, 0.02)
MOST_NONLINEARITY = (0.2, 0.045)
# After so many pairs, a nonlinearity below this share of the threshold, or above its inverse, settles the check.
# An exclusion takes two checks. In all that is at most 48 fits, where an asymptotic limit takes about 30.
SETTLED = ({3: 0.6, 5: 1.0}, {3: 0.55, 6: 0.75, 12: 1.0})


def effective_events(search: Search, mu: float) -> float:
    """The count of a single bin whose likelihood ratio would be as skewed as the model's.

    It is taken under the background, and under the observed data if they are fewer.
    """
    counts, both = search.model.counts(search.point(0.0), search.model.data), search.yields(mu)
    if counts is None or both is None:
        return 0.0
    observed, background = counts
    changed = both != background
    if (background[changed] <= 0).any() or (both[changed] <= 0).any() or not changed.any():
        return 0.0
    weights = np.abs(np.log(both[changed] / background[changed]))
    weights /= weights.max()
    events = [
        np.sum(weights**2 * n) ** 3 / max(np.sum(weights**3 * n) ** 2, 1e-300)
        for n in (background[changed], observed[changed])
    ]
    return float(min(events))


def skew(search: Search, mu: float) -> float:
    """By how much the background's distance from `mu` differs from the reverse. In the Gaussian limit it does not."""
    there, back = rise(search.background_asimov, mu), rise(search.asimov(mu), 0.0)
    return abs(math.sqrt(back / there) - 1) if 0 < there < math.inf else 1.0


def nonlinearity(search: Search, mu: float) -> float:
    """How far the signed root of -2 ln λ is from linear in the data, in standard deviations.

    In the Gaussian limit it has opposite values for a toy and for its mirror image about the expectation, so a few
    such pairs measure what thousands of ordinary toys would. Pairs are added until it is clear on which side of
    the threshold the answer lies.
    """
    model, point = search.model, search.point(mu)
    threshold, rounds = MOST_NONLINEARITY[search.discovery], SETTLED[search.discovery]
    toys = model.generate(point, stream(DEFAULT_SEED, "mirrored", int(mu > 0)), max(rounds))
    if not isinstance(toys, np.ndarray):
        return 0.0
    mirrored = 2 * model.expected_data(point) - toys
    are_counts = (toys == np.round(toys)).all(axis=0) & (toys >= 0).all(axis=0)
    mirrored = np.where(are_counts, np.maximum(mirrored, 0.0), mirrored)
    free, means = model.configure(bounds={model.poi: (None, None)}), list[float]()
    for pairs, share in rounds.items():
        new = slice(len(means), pairs)
        profile = Profile(free, np.concatenate([toys[new], mirrored[new]]), start=point)
        roots = np.sqrt(profile.delta(mu)) * np.sign(profile.best.values[:, profile.indices[0]] - mu)
        if profile.failed.any():
            return 1.0
        means.extend(roots.reshape(2, -1).mean(axis=0))
        bend = math.sqrt(np.mean(np.square(means)))
        if not share * threshold < bend < threshold / share:
            break
    return bend


def choose(search: Search, reach: float, typical: float) -> tuple[str, str]:
    """The calculator and the reason. `reach` is the largest value to be tested, and `typical` the deciding one."""
    model = search.model
    if search.draws_nuisances:
        return "toys", f"the {search.convention} convention draws nuisance parameters from their priors"
    if search.discovery and (positions := searched_positions(search)):
        return "toys", f"the background can fake a signal at any {' and '.join(positions)}"
    points = (search.point(mu) for mu in (0.0, reach))
    if all(model.enumerate(point, exact.TAIL, MOST_OUTCOMES) is not None for point in points):
        return "exact", "the likely outcomes are few enough to sum"
    if search.statistic.deviate is None:
        return "toys", f"the statistic {search.name} has no asymptotic formula"
    try:
        model.generate(search.point(0.0), np.random.default_rng(0), 1)
    except UnsupportedError:
        return "asymptotic", "the model cannot generate toys, so the formulae could not be checked"
    if typical == 0 or search.is_insensitive(typical):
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
    if mismatch > MOST_SKEW[search.discovery] * (1 if has_counts else 0.2):
        return "toys", f"the likelihood departs from the Gaussian limit by {mismatch:.1%}"
    for mu in (0.0,) if search.discovery else (0.0, typical):
        if (bend := nonlinearity(search, mu)) > MOST_NONLINEARITY[search.discovery]:
            return "toys", f"the statistic is nonlinear in the data by {bend:.2g} standard deviations"
    rests = f"the result rests on about {events:.3g} events and " if has_counts else ""
    return "asymptotic", f"{rests}the likelihood is within {max(mismatch, 0.001):.1%} of the Gaussian limit"
