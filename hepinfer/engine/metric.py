"""The matrix that turns a gradient into a step: Gauss-Newton or the exact Hessian, refined by L-BFGS.

Gauss-Newton is D + JᵀWJ with a diagonal D. Scaled by D it is 1 + ZᵀZ, which is solved among the bins (Woodbury) when
they are fewer than the parameters. A parameter that is held has scale zero.
"""

import math

from hepinfer.engine.algebra import add_scaled, assign, cholesky, cholesky_solve, clear, dot, identity_plus_gram
from hepinfer.engine.curvature import exact_hessian
from hepinfer.engine.layout import HISTORY, Curvature, Layout, Search, State
from hepinfer.jit import inline_kernel, inner_kernel, section

DAMPINGS = (0.0, 0.3, 2.0, 15.0, 200.0)  # in units of the constraints, tried until the Hessian is positive
RIDGE = 1e-10  # stands in for the constraint of a free parameter, relative to what the data know about it


@section
def factorize(layout: Layout, state: State, curvature: Curvature, search: Search, exact: bool) -> bool:
    """Follows `gauss_newton`. Returns whether the factor is that of the Hessian, which needs it to be positive."""
    jacobian, scale, n_global = curvature.jacobian, search.scale, layout.n_global
    bins = len(jacobian)
    for p in range(n_global):
        stiffness = curvature.stiffness[p]
        if stiffness > 0.0:
            stiffness = max(stiffness + curvature.diagonal[p], 0.3 * stiffness)
        else:
            for b in range(bins):
                stiffness += RIDGE * jacobian[b, p] ** 2 / max(state.expected[b], state.counts[b], 1.0)
            stiffness = max(stiffness, curvature.diagonal[p])
        scale[p] = 0.0 if search.held[p] or stiffness == 0.0 else 1.0 / math.sqrt(stiffness)

    if exact:
        search.tally[2] += 1
        exact_hessian(layout, state, curvature)
        for damping in DAMPINGS:
            for p in range(n_global):
                for q in range(p + 1):
                    search.factor[p, q] = scale[p] * curvature.hessian[p, q] * scale[q]
                is_free = scale[p] == 0.0 or curvature.stiffness[p] == 0.0
                search.factor[p, p] += 1.0 + damping * abs(search.factor[p, p]) / 30 if is_free else damping
            if cholesky(search.factor, n_global):
                return True

    search.tally[1] += 1
    for b in range(bins):
        root, row = math.sqrt(curvature.weight[b]), jacobian[b]
        if bins < n_global:
            scaled = search.scaled[b]
            for p in range(n_global):
                scaled[p] = root * row[p] * scale[p]
        else:
            for p in range(n_global):
                search.scaled[p, b] = root * row[p] * scale[p]
    identity_plus_gram(search.scaled, search.factor)
    if not cholesky(search.factor, len(search.scaled)):
        search.factor[0, 0] = math.nan
    return False


@inline_kernel
def _solve(search: Search, exact: bool) -> None:
    vector, scaled = search.direction, search.scaled
    for p in range(len(vector)):
        vector[p] *= search.scale[p]
    if exact or len(scaled) == len(vector):
        cholesky_solve(search.factor, vector)
    else:
        for b in range(len(scaled)):
            search.small[b] = dot(vector, scaled[b])
        cholesky_solve(search.factor, search.small)
        for b in range(len(scaled)):
            add_scaled(vector, -search.small[b], scaled[b])
    for p in range(len(vector)):
        vector[p] *= search.scale[p]


@inner_kernel
def variance(search: Search, p: int) -> float:
    """A parameter's variance according to the last metric, or zero if it is held."""
    clear(search.direction)
    search.direction[p] = 1.0
    _solve(search, search.is_exact[0])
    return search.direction[p]


@inner_kernel
def find_direction(state: State, search: Search, exact: bool, remembered: int) -> float:
    """Set the step to the predicted minimum, and return the predicted fall of -ln L."""
    direction, inverse, amount = search.direction, search.history[0], search.history[1]
    for p in range(len(direction)):
        direction[p] = 0.0 if search.held[p] else -state.gradient[p]
    for k in range(remembered - 1, -1, -1):
        amount[k] = inverse[k] * dot(search.steps[k], direction)
        add_scaled(direction, -amount[k], search.changes[k])
    _solve(search, exact)
    for k in range(remembered):
        add_scaled(direction, amount[k] - inverse[k] * dot(search.changes[k], direction), search.steps[k])
    fall = 0.0
    for p in range(len(direction)):
        fall -= 0.0 if search.held[p] else 0.5 * direction[p] * state.gradient[p]
    return fall


@inner_kernel
def remember(state: State, search: Search, remembered: int) -> int:
    """Record the step just taken if it shows positive curvature. Returns the length of the history."""
    if remembered == HISTORY:
        return remembered
    step, change = search.steps[remembered], search.changes[remembered]
    assign(step, state.x)
    add_scaled(step, -1.0, search.previous[0])
    slope = 0.0
    for p in range(len(step)):
        change[p] = 0.0 if search.held[p] else state.gradient[p] - search.previous[1, p]
        slope += 0.0 if search.held[p] else step[p] * search.previous[1, p]
    bend = dot(step, change)
    if not bend > -1e-3 * slope:
        return remembered
    search.history[0, remembered] = 1.0 / bend
    return remembered + 1
