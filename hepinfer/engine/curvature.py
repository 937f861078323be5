"""Second derivatives of -ln L by the global parameters, with the local ones eliminated by a Schur complement.

With r = 1 - n/ν the Hessian is Jᵀ diag(n/ν²) J + Σ r ∂²ν plus the constraints' diagonal. All functions here follow
`evaluate` and `differentiate` at the same point.
"""

import math

from hepinfer.arrays import Array
from hepinfer.engine.algebra import add_outer, add_scaled, assign, clear
from hepinfer.engine.bins import LEAST_COUNT, penalty
from hepinfer.engine.formulas import add_node_gradient, add_node_hessian
from hepinfer.engine.layout import GAUSSIAN, RENORMALIZED, Curvature, Layout, State
from hepinfer.engine.likelihood import (
    add_exponent_gradient,
    add_norm_gradient,
    cell_multiplier,
    has_shift,
    lever_by_norm,
    polynomial_factor,
    shape_row,
    yield_by_norm,
)
from hepinfer.jit import inline_kernel, inner_kernel, section


@inline_kernel
def _add_morph_gradient(layout: Layout, state: State, t: int, i: int, scale: float, out: Array) -> None:
    slots, row = layout.shape_slot[layout.shape_start[t] :], layout.shape_weight[shape_row(layout, t, i)]
    for k in range(len(row)):
        out[layout.slot_parameter[slots[k]]] += scale * row[k] * state.slot_slope[slots[k]]


@inline_kernel
def _total_gradient(layout: Layout, state: State, t: int, out: Array) -> None:
    """The gradient of the logarithm of a renormalised template's sum, before rescaling."""
    clear(out)
    for i in range(layout.term[t, 1]):
        slope = state.template_slope[layout.term[t, 2] + i] * state.rescale[t] / layout.term_total[t]
        _add_morph_gradient(layout, state, t, i, slope, out)


@inline_kernel
def _add_template_gradient(
    layout: Layout, state: State, t: int, i: int, scale: float, total_gradient: Array, out: Array
) -> None:
    cell, flags = layout.term[t, 2] + i, layout.term[t, 5]
    slope = state.template_slope[cell] * state.rescale[t] if flags else 1.0
    _add_morph_gradient(layout, state, t, i, scale * slope, out)
    if flags & RENORMALIZED:
        add_scaled(out, -scale * state.template[cell], total_gradient)


@section
def _jacobian(layout: Layout, state: State, curvature: Curvature) -> None:
    jacobian, norm_gradient, total_gradient = curvature.jacobian, curvature.vectors[0], curvature.vectors[1]
    for b in range(len(jacobian)):
        clear(jacobian[b])
    for t in range(len(layout.term)):
        first, bins, cell = layout.term[t, 0], layout.term[t, 1], layout.term[t, 2]
        clear(norm_gradient)
        add_norm_gradient(layout, state, t, 1.0, norm_gradient)
        if layout.term[t, 5] & RENORMALIZED:
            _total_gradient(layout, state, t, total_gradient)
        for i in range(bins):
            add_scaled(jacobian[first + i], yield_by_norm(layout, state, t, cell + i), norm_gradient)
            scale = state.norm[t] * cell_multiplier(layout, state, cell + i)
            _add_template_gradient(layout, state, t, i, scale, total_gradient, jacobian[first + i])


@inner_kernel
def gauss_newton(layout: Layout, state: State, curvature: Curvature, scoring: bool, barrier: float) -> None:
    """Set the Jacobian, the bins' weights, the stiffnesses, and the diagonal part of Σ r ∂²ν.

    With `scoring`, a bin far from its count gets the expected weight 1/ν, which reaches it in one step. A bin that
    has been negative is weighted as if it had at least the count `barrier`.
    """
    _jacobian(layout, state, curvature)
    stiffness = curvature.stiffness
    for p in range(len(stiffness)):
        stiffness[p] = penalty(layout.constraint[p], layout.strength[p], state.auxiliary[p], state.x[p])[2]
    for b in range(len(curvature.weight)):
        count, mean = max(state.counts[b], barrier if state.negative[b] else 0.0), state.expected[b]
        weight = count / (mean * mean) if count > 0.0 else 0.0
        if scoring and mean > 0.0 and (count - mean) ** 2 > 9.0 * mean:
            weight = 1.0 / mean
        softness = 0.0
        first, last = layout.local_start[b], layout.local_start[b + 1]
        for p in range(first, last):
            if state.lower[p] < state.x[p] < state.upper[p]:
                if layout.constraint[p] != GAUSSIAN and (last > first + 1 or state.lever[p] <= 0.0):
                    stiffness[p] = max(stiffness[p], LEAST_COUNT / state.x[p] ** 2)
                stiffness[p] = max(stiffness[p], 1e-14 * weight * state.lever[p] ** 2, 1e-100)
                softness += state.lever[p] ** 2 / stiffness[p]
            else:
                stiffness[p] = math.inf
        curvature.weight[b] = weight / (1.0 + weight * softness)

    diagonal = curvature.diagonal
    clear(diagonal)
    for s in range(len(layout.slot_kind)):
        diagonal[layout.slot_parameter[s]] += state.slot_bar[s] * state.slot_curve[s]
    for t in range(len(layout.term)):
        pull = state.norm_bar[t] * state.norm[t]
        for e in range(layout.log_start[t], layout.log_start[t + 1]):
            s = layout.log_slot[e]
            diagonal[layout.slot_parameter[s]] += pull * layout.log_weight[e] * state.slot_curve[s]
        for e in range(layout.polynomial_start[t], layout.polynomial_start[t + 1]):
            p, c = layout.polynomial_parameter[e], layout.polynomial[e]
            a = state.x[p]
            if abs(a) < 1.0:
                value, _, curve = polynomial_factor(c, a)
                diagonal[p] += pull * (curve / value - state.log_slope[e] ** 2)


@section
def _add_term(layout: Layout, state: State, curvature: Curvature, t: int) -> None:
    """Add half of a term's share of Σ r ∂²ν, without its diagonal part, and its share of the coupling."""
    half, vectors = curvature.hessian, curvature.vectors
    exponent, formula, norm, shape, total, scratch = (
        vectors[0], vectors[1], vectors[2], vectors[3], vectors[4], vectors[5]
    )  # fmt: skip
    first, bins, root, flags = layout.term[t, 0], layout.term[t, 1], layout.term[t, 3], layout.term[t, 5]
    for k in range(4):
        clear(vectors[k])
    add_exponent_gradient(layout, state, t, 1.0, exponent)
    add_node_gradient(layout.node, state.node, root, state.exponential[t], formula)
    assign(norm, formula)
    add_scaled(norm, state.norm[t], exponent)
    if flags & RENORMALIZED:
        _total_gradient(layout, state, t, total)
    quadrature = 0.0
    for i in range(bins):
        cell, residual = layout.term[t, 2] + i, state.residual[first + i]
        _add_template_gradient(layout, state, t, i, residual * cell_multiplier(layout, state, cell), total, shape)
        if layout.cell_factor[cell] >= 0:
            coupling = curvature.coupling[layout.cell_factor[cell] - layout.n_global]
            add_scaled(coupling, state.template[cell], norm)
            _add_template_gradient(layout, state, t, i, state.norm[t], total, coupling)
        if has_shift(layout, cell):
            p = layout.cell_shift[cell]
            add_scaled(curvature.coupling[p - layout.n_global], lever_by_norm(layout, state, t, cell), norm)
            if state.lever[p] > 0.0:
                quadrature += residual * state.x[p] * layout.cell_error[cell] ** 2 / state.lever[p]
        if flags and state.template_curve[cell] != 0.0:
            clear(scratch)
            _add_morph_gradient(layout, state, t, i, 1.0, scratch)
            add_outer(half, 0.5 * state.morph_bar[cell] * state.template_curve[cell], scratch, scratch)
    if flags & RENORMALIZED:
        add_outer(half, -state.norm[t], total, shape)
    add_outer(half, state.norm_bar[t], formula, exponent)
    add_scaled(shape, 0.5 * quadrature, norm)
    add_outer(half, 1.0, formula, shape)
    add_scaled(shape, 0.5 * state.norm_bar[t], exponent)
    add_outer(half, state.norm[t], exponent, shape)
    add_node_hessian(layout.node, state.node, root, state.norm_bar[t] * state.exponential[t], half, total, scratch)


@inner_kernel
def exact_hessian(layout: Layout, state: State, curvature: Curvature) -> None:
    """Follows `gauss_newton`."""
    half, n_global, row = curvature.hessian, layout.n_global, curvature.vectors[0]
    for p in range(n_global):
        clear(half[p])
    for p in range(len(curvature.coupling)):
        clear(curvature.coupling[p])
    for t in range(len(layout.term)):
        _add_term(layout, state, curvature, t)
    for p in range(n_global):
        half[p, p] += 0.5 * (curvature.diagonal[p] + curvature.stiffness[p])
    for b in range(len(curvature.weight)):
        assign(row, curvature.jacobian[b])
        residual = state.residual[b]
        for p in range(layout.local_start[b], layout.local_start[b + 1]):
            coupling = curvature.coupling[p - n_global]  # so far the gradient of the lever
            curve = -residual * residual / curvature.stiffness[p]
            if layout.is_shift[p] and state.lever[p] > 0.0:
                curve -= residual * state.x[p] / state.lever[p]
            add_outer(half, 0.5 * curve, coupling, coupling)
            for q in range(n_global):
                coupling[q] *= residual
            add_scaled(row, -state.lever[p] / curvature.stiffness[p], coupling)
        add_outer(half, 0.5 * curvature.weight[b], row, row)
    for p in range(n_global):
        for q in range(p + 1):
            half[p, q] = half[q, p] = half[p, q] + half[q, p]
