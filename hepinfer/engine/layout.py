"""A binned likelihood as plain arrays, and the scratch space that the kernels work in.

    yield of a bin = Σ over terms: norm × template × local factor  +  Σ over local shifts: shift × scaled error
    norm     = formula of free factors × exp(Σ weight × slot) × Π polynomial factors
    template = nominal + Σ weight × slot

A *term* is a sample over consecutive bins, and a *cell* one bin of a term. A *slot* is a function of one parameter: the
parameter itself, or an even function that carries the asymmetry of an interpolation. A *local* parameter acts linearly
on one bin and is eliminated there; the others are *global* and come first. Arrays named `*_start` delimit rows.
"""

from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array

LINEAR, SMOOTH, KINKED, PARABOLIC = range(4)  # kinds of slot
FREE, GAUSSIAN, POISSON = range(3)  # kinds of constraint
LOG_MORPH, FLOORED, RENORMALIZED = 1, 2, 4  # flags of a term
RESTARTS = 3  # other starting values that each parameter may suggest
HISTORY = 16  # steps that the quasi-Newton update remembers


class Layout(NamedTuple):
    n_global: int
    has_floors: bool  # on a template that morphs
    order: Array  # the model's index of each parameter
    fallback: Array  # values at which all yields are positive
    kinked: Array  # the parameters with a kink at zero
    monotonic: Array  # by parameter: whether its up and down variations are nearly opposite
    # Constraints, by parameter
    constraint: Array
    strength: Array  # 1/σ² above and below the observed value, or twice the Poisson rate
    auxiliary_index: Array  # in a data set, or -1
    # Slots
    slot_parameter: Array
    slot_kind: Array
    slot_width: Array
    # Formulas, as trees in post-order
    node: Array  # operation, left operand (a leaf's parameter), right operand, first node of the subtree
    node_constant: Array
    # Terms
    term: Array  # first bin, bins, first cell, root node, offset in shape_weight, flags
    term_floor: Array
    log_start: Array
    log_slot: Array
    log_weight: Array
    polynomial_start: Array
    polynomial_parameter: Array
    polynomial: Array  # six coefficients, then the slopes of the logarithm above +1 and below -1
    shape_start: Array
    shape_slot: Array
    shape_weight: Array  # for each term, a matrix of bins × slots
    # Cells
    nominal: Array  # its logarithm, where the term morphs that
    term_total: Array
    cell_factor: Array  # a local parameter, or -1
    cell_shift: Array  # a local parameter, or -1
    cell_error: Array
    # Bins
    local_start: Array  # local parameters are sorted by bin
    is_shift: Array  # by parameter


class State(NamedTuple):
    """The point last evaluated, with all that its derivatives need. `*_bar` is the derivative of -ln L by that."""

    x: Array
    lower: Array
    upper: Array
    counts: Array
    auxiliary: Array
    gradient: Array
    slot: Array
    slot_slope: Array
    slot_curve: Array
    slot_bar: Array
    node: Array  # value, its two first and three second derivatives by the operands, adjoint
    log_slope: Array  # of each polynomial factor
    exponential: Array  # the norm without its formula
    norm: Array
    norm_bar: Array
    rescale: Array
    template: Array
    template_slope: Array  # its first and second derivative by the morphed value, before rescaling
    template_curve: Array
    morph_bar: Array
    lever: Array  # the derivative of its bin's yield by a local parameter
    expected: Array
    residual: Array
    offset: Array  # added to a yield while the minimiser looks for the positive domain
    rounding: Array  # one number: how much the corners of floors are rounded off
    negative: Array  # bins whose yield has been seen below zero
    buffer: Array


class Curvature(NamedTuple):
    """Second-order information, over the global parameters."""

    jacobian: Array  # bins × globals
    weight: Array  # of each bin, with its local parameters eliminated
    stiffness: Array  # the constraints' second derivatives; infinite for a local parameter that is held
    diagonal: Array
    coupling: Array  # locals × globals: residual × the gradient of the lever
    hessian: Array
    vectors: Array


class Search(NamedTuple):
    """The minimiser's memory."""

    scale: Array
    scaled: Array  # the Jacobian, weighted and scaled, with the smaller dimension first
    factor: Array  # a Cholesky factor
    is_exact: Array  # one flag: whether that is the factor of the exact Hessian
    small: Array
    held: Array
    direction: Array
    previous: Array  # the point and the gradient before a step
    steps: Array
    changes: Array
    history: Array
    box: Array  # the bounds, before kinks narrow them
    best: Array
    shapes: Array  # for each parameter, its interpolations summed with their residuals
    restarts: Array
    tally: Array  # evaluations, Gauss-Newton metrics, exact metrics, barrier stages, restarts


def allocate(layout: Layout) -> tuple[State, Curvature, Search]:
    """Scratch space for one thread. Untouched pages cost no memory."""
    size, n_global, bins = len(layout.order), layout.n_global, len(layout.local_start) - 1
    slots, terms, cells = len(layout.slot_kind), len(layout.term), len(layout.nominal)
    smaller, larger = (bins, n_global) if bins < n_global else (n_global, bins)

    def zeros(count: int, *shape: int) -> list[Array]:
        return [np.zeros(shape) for _ in range(count)]

    state = State._make([
        *zeros(3, size), np.zeros(bins), *zeros(2, size), *zeros(4, slots), np.zeros((len(layout.node), 7)),
        np.zeros(len(layout.polynomial)), *zeros(4, terms), *zeros(4, cells), np.zeros(size), *zeros(3, bins),
        np.zeros(1), np.zeros(bins, bool), np.zeros(np.diff(layout.shape_start).max(initial=0)),
    ])  # fmt: skip
    curvature = Curvature(
        jacobian=np.zeros((bins, n_global)),
        weight=np.zeros(bins),
        stiffness=np.zeros(size),
        diagonal=np.zeros(n_global),
        coupling=np.zeros((size - n_global, n_global)),
        hessian=np.zeros((n_global, n_global)),
        vectors=np.zeros((6, n_global)),
    )
    search = Search(
        scale=np.zeros(n_global),
        scaled=np.zeros((smaller, larger)),
        factor=np.zeros((n_global, n_global)),
        is_exact=np.zeros(1, bool),
        small=np.zeros(smaller),
        held=np.zeros(n_global, bool),
        direction=np.zeros(n_global),
        previous=np.zeros((2, n_global)),
        steps=np.zeros((HISTORY, n_global)),
        changes=np.zeros((HISTORY, n_global)),
        history=np.zeros((2, HISTORY)),
        box=np.zeros((2, size)),
        best=np.zeros(size),
        shapes=np.zeros((n_global, 7)),
        restarts=np.zeros(RESTARTS * n_global),
        tally=np.zeros(5, np.int64),
    )
    return state, curvature, search
