"""Bounded Newton steps in a trust region, for many small fits at once."""

from collections.abc import Callable

import numpy as np

from hepinfer.arrays import Array
from hepinfer.models.parametric.jets import Jet

Objective = Callable[[Array, Array], Jet]  # from points, and the numbers of the fits that they belong to

MOST_STEPS = 300
FLAT = 1e-14  # eigenvalues of the Hessian scaled to a unit diagonal


@np.errstate(all="ignore")
def newton(
    objective: Objective, starts: Array, lower: Array, upper: Array, tolerance: float, patience: int = MOST_STEPS
) -> tuple[Array, Array, Array]:
    """The points, the values there and whether each fit converged.

    A fit ends with the first step that promises to gain less than `tolerance`. It gives up after `patience` steps to
    places where the objective is not defined.
    """
    points, converged, rows = starts.copy(), np.zeros(len(starts), bool), np.arange(len(starts))
    jet = objective(points, rows)
    values, going = jet.value.copy(), _is_finite(jet)
    x, f, g, h = points, values, jet.gradient, jet.hessian
    radius, walls, stiffness = np.full(len(rows), np.inf), np.zeros(len(rows), int), np.zeros(starts.shape)
    for _ in range(MOST_STEPS):
        if not going.all():
            rows, x, f, g, h, radius, walls, stiffness = (
                a[going] for a in (rows, x, f, g, h, radius, walls, stiffness)
            )
        if not len(rows):
            break
        stiffness = np.maximum(np.abs(h.diagonal(0, 1, 2)), 0.01 * stiffness)
        trial, length, promise, convex = _step(x, g, h, stiffness, radius, lower, upper)
        move = trial - x
        gain = -((g + 0.5 * (h @ move[..., None])[..., 0]) * move).sum(axis=1)
        done = convex & ((promise < tolerance) | ((radius < 1e-6) & (promise < 1e-5)))
        if done.any():
            points[rows[done]], values[rows[done]], converged[rows[done]] = trial[done], (f - gain)[done], True
            state = rows, x, f, g, h, radius, walls, stiffness, trial, length, gain
            rows, x, f, g, h, radius, walls, stiffness, trial, length, gain = (a[~done] for a in state)
            if not len(rows):
                break
        jet = objective(trial, rows)
        defined = _is_finite(jet)
        gained = np.where(defined, f - jet.value + 1e-14 * np.abs(f), -np.inf)
        better = gained > 0.05 * gain.clip(0)
        if better.all():
            x, f, g, h = trial, jet.value, jet.gradient, jet.hessian
        else:
            x, f = np.where(better[:, None], trial, x), np.where(better, jet.value, f)
            g, h = np.where(better[:, None], jet.gradient, g), np.where(better[:, None, None], jet.hessian, h)
        points[rows], values[rows] = x, f
        radius = np.where(better, np.where(gained > 0.5 * gain, np.maximum(radius, 3 * length), length), 0.25 * length)
        walls = walls + ~defined
        going = (radius > 1e-8) & (walls < patience)
    return points, values, converged


def _is_finite(jet: Jet) -> Array:
    return np.isfinite(jet.value + jet.gradient.sum(axis=1) + jet.hessian.sum(axis=(1, 2)))


def _step(
    x: Array, g: Array, h: Array, stiffness: Array, radius: Array, lower: Array, upper: Array
) -> tuple[Array, Array, Array, Array]:
    """The next points, the scaled lengths of the steps, what full steps would gain, and whether nothing curves down."""
    at_lower, at_upper = x <= lower, x >= upper
    scale = np.where(stiffness > 0, stiffness, g * g) ** -0.5
    scale[(at_lower & (g >= 0)) | (at_upper & (g <= 0)) | (scale > 1e150)] = 0.0
    move, length, promise, convex = _solve(g, h, scale, radius)
    while (blocked := (at_lower & (move < 0)) | (at_upper & (move > 0))).any():
        scale[blocked] = 0.0
        move, length = _solve(g, h, scale, radius)[:2]
    # Stop at the first bound, and short of one that is still far off: a yield that jumps to zero loses its peak.
    bound = np.where(move < 0, lower, upper)
    room = np.abs(bound - x)
    shares = np.where(move == 0, np.inf, np.where(room > 2 * scale, 0.8, 1.0) * room / np.abs(move))
    share = np.minimum(shares.min(axis=1, keepdims=True), 1.0)
    trial = np.where((shares <= share) & (room <= 2 * scale), bound, x + share * move)
    return np.minimum(np.maximum(trial, lower), upper), length * np.maximum(share[:, 0], 0.1), promise, convex


def _solve(g: Array, h: Array, scale: Array, radius: Array) -> tuple[Array, Array, Array, Array]:
    """A scale of zero holds a parameter. Along each principal axis the step goes downhill, at most to the radius."""
    scaled = h * scale[:, :, None] * scale[:, None] + (scale == 0)[:, None] * np.eye(g.shape[1])
    curvatures, axes = np.linalg.eigh(scaled)
    slopes = ((g * scale)[:, None] @ axes)[:, 0]
    full = -slopes / np.maximum(np.abs(curvatures), FLAT)
    convex = curvatures[:, 0] > -1e-7
    reach = np.where(convex, radius, np.minimum(radius, np.abs(slopes).max(axis=1) + 1))[:, None]
    along = np.minimum(np.maximum(full, -reach), reach)
    move = (axes @ along[..., None])[..., 0] * scale
    return move, np.abs(along).max(axis=1), -0.5 * (slopes * full).sum(axis=1), convex
