"""The kernels that Python calls. Arguments are in the model's order of parameters; scratch space is in the engine's."""

import math

from hepinfer.arrays import Array
from hepinfer.engine.algebra import assign
from hepinfer.engine.curvature import exact_hessian, gauss_newton
from hepinfer.engine.layout import POISSON, Curvature, Layout, Search, State
from hepinfer.engine.likelihood import differentiate, evaluate
from hepinfer.engine.minimum import find_minimum
from hepinfer.jit import inline_kernel, inner_kernel, lean_kernel

YIELDS, VALUE, GRADIENT, HESSIAN, MINIMUM, THOROUGH_MINIMUM = range(6)  # tasks


@inline_kernel
def _saturated(count: float, table: Array) -> float:
    """-ln L of a Poisson count at mean = count."""
    if count < len(table) and count == int(count):
        return table[int(count)]
    if count > 30.0:  # Stirling's series keeps the digits that lgamma would cancel
        inverse = 1.0 / (count * count)
        return 0.5 * math.log(2 * math.pi * count) + (1 / 12 - inverse * (1 / 360 - inverse / 1260)) / count
    return count - count * math.log(count) + math.lgamma(count + 1.0)


@inner_kernel
def _load(layout: Layout, state: State, data: Array, start: Array, lower: Array, upper: Array, table: Array) -> float:
    """Take a data set and a point. Returns the part of -ln L that depends on the data alone."""
    assign(state.counts, data)
    constant = 0.0
    for count in state.counts:
        constant += _saturated(count, table)
    for p in range(len(layout.order)):
        index = layout.order[p]
        state.x[p], state.lower[p], state.upper[p] = start[index], lower[index], upper[index]
        if layout.auxiliary_index[p] >= 0:
            state.auxiliary[p] = data[layout.auxiliary_index[p]]
            if layout.constraint[p] == POISSON:
                constant += _saturated(state.auxiliary[p], table)
    return constant


@lean_kernel
def run(
    task: int,
    layout: Layout,
    scratch: tuple[State, Curvature, Search],
    table: Array,
    batch: Array,
    values: Array,
    lower: Array,
    upper: Array,
    outcome: Array,
) -> None:
    """Do a task for each data set, from its row of `values`, which is updated. One entry point compiles only once.

    The rows of `outcome` get -ln L less the Gaussian constants, and whether the fit converged and lies on an edge.
    The task YIELDS overwrites the counts in `batch` with their expectations.
    """
    state, curvature, search = scratch
    for row in range(len(batch)):
        constant = _load(layout, state, batch[row], values[row], lower, upper, table)
        if task >= MINIMUM:
            assign(search.box[0], state.lower)
            assign(search.box[1], state.upper)
            tolerance, share = (1e-11, 0.6) if task == THOROUGH_MINIMUM else (1e-7, 0.2)
            value, converged, on_edge = find_minimum(layout, state, curvature, search, batch[row], tolerance, share)
            outcome[1, row], outcome[2, row] = converged, on_edge
            assign(state.x, search.best)
        else:
            if task == YIELDS:
                assign(state.lower, state.x)
                assign(state.upper, state.x)
            value = evaluate(layout, state)
            if task == YIELDS:
                assign(batch[row, : len(state.expected)], state.expected)
            if task >= GRADIENT:
                differentiate(layout, state)
            if task == HESSIAN:
                gauss_newton(layout, state, curvature, task < 0, 0.0)
                exact_hessian(layout, state, curvature)
        outcome[0, row] = value + constant
        for p in range(len(layout.order)):
            values[row, layout.order[p]] = state.x[p]
