"""Events from a mixture: random ones, and the weighted ones that stand for its expectation."""

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import ModelError, UnsupportedError
from hepinfer.models.shapes.mixture import State
from hepinfer.stats.quadrature import gauss_points, product_rule, refine, subdivide
from hepinfer.stats.sampling import InverseCdf

MOST_EVENTS = 200_000_000  # in one call
MOST_NODES = 3_000_000


def _panels(state: State, axis: int) -> Array:
    """The state's edges, refined where a leaf has structure that it did not announce."""
    leaves, edges = [k for k, (own, _) in enumerate(state.mixture.leaves) if own == axis], state.edges(axis)

    def densities(x: Array) -> Array:
        return np.array([state.leaf(k, x) for k in leaves])

    return np.append(refine(densities, edges, np.zeros(len(edges) - 1, int))[0], edges[-1])


def _law(state: State, leaf: int, edges: Array) -> InverseCdf:
    """That of a leaf's absolute value, over what is fitted."""
    axis, region = state.mixture.leaves[leaf][0], state.mixture.region
    return InverseCdf.tabulate(lambda x: np.abs(state.leaf(leaf, x)) * region.visible(axis, x), edges)


def draw_events(state: State, size: int, rng: np.random.Generator) -> Array:
    """An array of shape (observables, size). Terms are drawn by their absolute values, then thinned if signs differ."""
    axes = len(state.mixture.region.names)
    if size > MOST_EVENTS:
        raise UnsupportedError(f"drawing {size:,} events at once is past the limit of {MOST_EVENTS:,}")
    if not size:
        return np.zeros((axes, 0))
    edges = [subdivide(_panels(state, axis), 16) for axis in range(axes)]
    leaves = zip(state.mixture.leaves, state.numbers(state.mixture.shares), strict=True)
    laws = [_law(state, k, edges[axis]) if share else None for k, ((axis, _), share) in enumerate(leaves)]
    coefficients = state.numbers(coefficient for coefficient, _ in state.mixture.terms)
    members = [[laws[k] for k in term] for _, term in state.mixture.terms]
    masses = np.abs(coefficients) * [np.prod([law.total if law else 0 for law in own]) for own in members]
    if not state.visible > 0:
        raise ModelError("events cannot be drawn from a shape whose total yield is not positive")
    found = np.zeros((axes, 0))
    while (missing := size - found.shape[1]) > 0:
        signed = state.may_be_negative
        count = int(1.1 * missing * masses.sum() / state.visible) + 10 if signed else missing
        events, origin = np.empty((axes, count)), np.searchsorted(masses.cumsum(), rng.random(count) * masses.sum())
        for term, own in enumerate(members):
            if len(rows := np.flatnonzero(origin == term)):
                events[:, rows] = [law.sample(len(rows), rng) for law in own if law]
        if signed:
            parts = np.array([state.intensity(events, [term]) for term in range(len(members))])
            events = events[:, rng.random(count) * np.abs(parts).sum(axis=0) <= parts.sum(axis=0)]
        found = np.hstack([found, events[:, :missing]])
    return found


def _for_moving_peaks(state: State, axis: int) -> Array:
    """Even edges that resolve a peak wherever a later fit or scan puts it."""
    (low, high), names = state.mixture.region.ranges[axis], state.mixture.region.names
    widths = [abs(width) for own, centre, width in state.mixture.peaks() if own == axis and centre.inputs]
    if not widths or not np.isfinite(high - low):
        return np.zeros(0)
    width = 0.75 * state.numbers(widths).min()
    return np.linspace(low, high, int(min((high - low) / (3 * width), 2000 if len(names) == 1 else 30)) + 2)


def expected_events(state: State) -> tuple[Array, Array]:
    """Quadrature nodes, weighted by the intensity: any smooth sum over them is its expectation over real events."""
    region, nodes, weights = state.mixture.region, [], []
    for axis in range(len(region.names)):
        edges = np.union1d(_panels(state, axis), _for_moving_peaks(state, axis))
        edges = subdivide(edges, 2) if len(region.names) == 1 else edges
        places, widths = (
            part.ravel() for part in gauss_points(edges[:-1], edges[1:], 6 if len(region.names) < 3 else 4)
        )
        kept = region.visible(axis, places)
        nodes.append(places[kept])
        weights.append(widths[kept])
    if np.prod([float(len(places)) for places in nodes]) > MOST_NODES:
        raise UnsupportedError("the expected data of so many observables would be too large; use toys")
    points, volumes = product_rule(nodes, weights)
    expected = volumes * state.intensity(points.T)
    kept = expected > 1e-25 * expected.sum()
    return points.T[:, kept], expected[kept]
