"""Many small fits at once."""

from collections.abc import Callable

import numpy as np

from hepinfer.arrays import Array
from hepinfer.models.model import Minima
from hepinfer.models.parametric.jets import Jet

# From points, the numbers of the fits that they belong to and a barrier, to the derivatives by the free parameters.
Objective = Callable[[Array, Array, float], Jet]

MOST_STEPS = 300
TOLERANCES = {True: 1e-9, False: 1e-5}  # for observed data and for toys
STEEP = 30.0  # a rise of -2 ln L from which a fit may not find its way back
BARRIERS = (1e-2, 1e-4, 1e-6, 1e-8)  # weights of the logarithm that keeps an expectation positive


@np.errstate(all="ignore")
def fit_batch(
    objective: Objective,
    starts: Array,
    other_starts: Callable[[Array], Array],
    box: tuple[Array, Array],
    tolerance: float,
    persist: bool = True,
) -> Minima:
    """Newton steps, until one promises to gain less than `tolerance`.

    A fit whose start is no good takes `other_starts`. One that keeps meeting a zero expectation follows a falling
    barrier to that edge. Unless they `persist`, the fits give up early.
    """
    free, size = np.flatnonzero(box[0] < box[1]), len(starts)
    minima = Minima(starts.copy(), np.empty(size), np.zeros(size, bool), np.zeros(size, bool))

    def descend(rows: Array, barrier: float, patience: int) -> Array:
        from hepinfer.models.parametric.kernels import descent

        points, status, going = minima.values[rows], np.zeros(len(rows), int), np.arange(len(rows))
        numbers, vectors = np.zeros((len(rows), 5)), np.zeros((len(rows), descent.HESSIAN + len(free), len(free)))
        numbers[:, descent.VALUE] = numbers[:, descent.RADIUS] = np.inf
        vectors[:, descent.POINT] = vectors[:, descent.TRIAL] = points[:, free]
        settings = box[0][free], box[1][free], tolerance, patience
        for _ in range(MOST_STEPS if persist else MOST_STEPS // 6):
            points[:, free] = vectors[:, descent.TRIAL]
            jet = objective(points[going], rows[going], barrier)
            found = jet.value.copy(), jet.gradient.copy(), jet.hessian.copy()
            descent.advance(going, found, (status, numbers, vectors), *settings)
            if not len(going := going[status[going] == descent.GOING]):
                break
        minima.converged[rows] = status == descent.CONVERGED
        trusted = minima.converged[rows] & (not barrier)  # the last step needs no check, unless an edge is near
        points[:, free] = np.where(trusted[:, None], vectors[:, descent.TRIAL], vectors[:, descent.POINT])
        minima.values[rows] = points
        minima.twice_nll[rows] = numbers[:, descent.VALUE] - np.where(trusted, numbers[:, descent.GAIN], 0.0)
        return minima.converged[rows]

    if descend(np.arange(size), 0.0, 8).all():
        return minima
    if len(rows := np.flatnonzero(minima.twice_nll == np.inf)):
        starts = starts.copy()
        starts[rows] = minima.values[rows] = other_starts(rows)
        descend(rows, 0.0, 8)
    if persist and len(rows := np.flatnonzero(~minima.converged & (minima.twice_nll < np.inf))):
        minima.values[rows] += 1e-6 * (starts[rows] - minima.values[rows])  # a barrier is blind on the very edge
        settled = [descend(rows, barrier, 60) for barrier in BARRIERS][-1]
        minima.on_edge[rows] = settled & ~descend(rows, 0.0, 2)
        minima.converged[rows] |= settled
    return minima


@np.errstate(all="ignore")
def follow_valley(derivatives: Callable[[Array, Array], Jet], point: Array, lower: Array, upper: Array) -> Array:
    """A start inside the box, from a minimum outside it. `derivatives` takes points and the indices to vary.

    Moving one of several strongly correlated parameters alone climbs so high that a fit can end in another valley.
    """
    plain = np.clip(point, lower, upper)
    moved, free = np.flatnonzero(plain != point), np.flatnonzero((lower < point) & (point < upper))
    if not len(moved) or not len(free):
        return plain
    varied, shift = np.union1d(moved, free), (plain - point)[moved]
    hessian = derivatives(point[None], varied).hessian[0]
    moved, own = np.searchsorted(varied, moved), np.searchsorted(varied, free)
    if not (np.isfinite(hessian).all() and 0.5 * shift @ hessian[np.ix_(moved, moved)] @ shift > STEEP):
        return plain
    scale, followed = np.nan_to_num(np.abs(hessian.diagonal()[own]) ** -0.5, posinf=0), plain.copy()
    matrix, push = hessian[np.ix_(own, own)] * np.outer(scale, scale), hessian[np.ix_(own, moved)] @ shift * scale
    followed[free] -= np.linalg.lstsq(matrix, push)[0] * scale
    both = np.array([plain, np.clip(followed, lower, upper)])
    return both[derivatives(both, varied[:0]).value.argmin()]
