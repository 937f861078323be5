"""The kernel of a term that sums a graph over points: events, bins or measurements.

Each point has a prediction f and a loss ℓ(f). The gradient is Σ ℓ′ ∇f, the metric Σ w ∇f ∇fᵀ with a weight w that
stands in for ℓ″, and the Hessian Σ ℓ″ ∇f ∇fᵀ + Σ ℓ′ ∇²f.
"""

import math

from hepinfer.graph.kernels import SCALAR, VECTOR, Machine, run_stage
from hepinfer.jit import Floats, Floats2, Ints, Ints2, Record, call, floats_at, inline_kernel, inner_kernel, routine
from hepinfer.jit.interrupts import is_aborted
from hepinfer.solve.algebra import assign, clear, dot
from hepinfer.solve.metric import ADD_ROWS, reflect
from hepinfer.solve.workspace import GRADIENT, HESSIAN, LOAD, METRIC, OPEN_WALL, RAISE, RESET, VALUE, Work

LOSS, PULL, WEIGHT, SLOPES = range(4)  # the vector outputs of a program: ℓ, ℓ′, w or ℓ″, and from there on ∇f and ∇²f
CHEAP_METRIC = 12  # parameters, up to which the metric is taken along with every gradient


class Sums(Record):
    """A program's numbers are the parameters, the barrier, and the data set's own numbers.

    Its scalar outputs are the part of -ln L that belongs to no point, and the derivatives of that.
    """

    work: Work
    source: int  # from here `work.sources` holds the number of points, each column's address, and the numbers
    index: Ints  # of each parameter in the solver
    place: Ints  # its rank among them
    gate: Machine  # its one output is zero where the term can be left out
    constants: Machine  # sums what depends on the data alone
    values: Machine
    slopes: Machine
    bends: Machine
    pairs: Ints2  # the two parameters of each second derivative that `bends` gives for the points
    scalar_pairs: Ints2  # the same for its scalars
    has_walls: int
    met_wall: int
    done: int  # the highest task for which the sums below are up to date
    value: float
    gradient: Floats
    triangle: Floats2
    remainder: Floats2  # the part of the Hessian that the triangle does not hold
    panel: Floats2
    roots: Floats


@inner_kernel
def _start(own: Sums, machine: Machine) -> float:
    """Run the scalar stage at the solver's point, and return the first scalar."""
    work, size = own.work, len(own.index)
    for k in range(size):
        machine.numbers[k] = work.x[own.index[k]]
    machine.numbers[size] = work.barrier
    given = floats_at(work.sources.ctypes.data + 8 * (own.source + 1 + len(machine.columns)), 1)
    assign(machine.numbers[size + 1 :], given)
    run_stage(machine, SCALAR)
    return machine.memory[machine.scalars[0]]


@inner_kernel
def _run_block(own: Sums, machine: Machine, first: int) -> float:
    """Returns the sum of the first output. A column at the address 0 is all ones."""
    sources = own.work.sources[own.source :]
    n = machine.count = min(machine.block, sources[0] - first)
    for k in range(len(machine.columns)):
        target = floats_at(machine.columns[k], n)
        if sources[1 + k]:
            assign(target, floats_at(sources[1 + k] + 8 * first, n))
        else:
            for i in range(n):
                target[i] = 1.0
    run_stage(machine, VECTOR)
    losses, total = floats_at(machine.vectors[LOSS], n), 0.0
    for i in range(n):
        total += losses[i]
    return total


@inline_kernel
def _finite(value: float) -> float:
    """A slope is often 0 × ∞ where a function ends, and counts as 0."""
    return value if abs(value) < math.inf else 0.0


@inner_kernel
def _weighted_sum(weights: Floats, address: int) -> float:
    values, total = floats_at(address, len(weights)), 0.0
    for i in range(len(weights)):
        total += _finite(weights[i] * values[i])
    return total


@inner_kernel
def _fill_panel(own: Sums, machine: Machine, sign: float) -> bool:
    """With the slopes times the roots of those weights that have this sign. False if there are none."""
    n, roots, total = machine.count, own.roots, 0.0
    weights = floats_at(machine.vectors[WEIGHT], n)
    for i in range(n):
        roots[i] = _finite(math.sqrt(max(sign * weights[i], 0.0)))
        total += roots[i]
    for k in range(len(own.index) if total else 0):
        row, slopes = own.panel[k], floats_at(machine.vectors[SLOPES + k], n)
        for i in range(n):
            row[i] = _finite(roots[i] * slopes[i])
    return total > 0.0


@inline_kernel
def _add_derivatives(own: Sums, machine: Machine, task: int) -> None:
    size, n = len(own.index), machine.count
    pulls = floats_at(machine.vectors[PULL], n)
    for k in range(size):
        own.gradient[k] += _weighted_sum(pulls, machine.vectors[SLOPES + k])
    if task >= METRIC and _fill_panel(own, machine, 1.0):
        reflect(own.triangle, own.panel, n)
    if task == HESSIAN:
        for pair in range(len(own.pairs)):
            bend = _weighted_sum(pulls, machine.vectors[SLOPES + size + pair])
            own.remainder[own.pairs[pair, 0], own.pairs[pair, 1]] += bend
        for j in range(size if _fill_panel(own, machine, -1.0) else 0):
            for k in range(j + 1):
                own.remainder[j, k] -= dot(own.panel[j, :n], own.panel[k])


@inline_kernel
def _sum(own: Sums, task: int) -> None:
    """One pass over the points, for all that this task and the lower ones need."""
    machine, size = own.bends if task == HESSIAN else own.values if task == VALUE else own.slopes, len(own.index)
    own.done, own.value = task, 0.0
    clear(own.gradient)
    for k in range(size):
        clear(own.triangle[k])
        clear(own.remainder[k])
    if not _start(own, own.gate):
        return
    own.value = _start(own, machine)
    for k in range(size if task > VALUE else 0):
        own.gradient[k] = _finite(machine.memory[machine.scalars[1 + k]])
    for pair in range(len(own.scalar_pairs) if task == HESSIAN else 0):
        bend = _finite(machine.memory[machine.scalars[1 + size + pair]])
        own.remainder[own.scalar_pairs[pair, 0], own.scalar_pairs[pair, 1]] = bend
    for first in range(0, own.work.sources[own.source] if abs(own.value) < math.inf else 0, machine.block):
        own.value += _run_block(own, machine, first)
        if not abs(own.value) < math.inf or is_aborted(own.work.watch, machine.effort):
            own.met_wall = own.has_walls
            break
        if task > VALUE:
            _add_derivatives(own, machine, task)


@inline_kernel
def _hand_over(own: Sums, task: int) -> None:
    work, size = own.work, len(own.index)
    work.count = work.width = size
    for j in range(size):
        work.columns[own.place[j]], work.weights[j] = own.index[j], 1.0
        for k in range(size):
            work.rows[k, own.place[j]] = own.triangle[j, k]
        for k in range(j + 1 if task == HESSIAN else 0):
            p, q = max(own.index[j], own.index[k]), min(own.index[j], own.index[k])
            work.matrix[p, work.column[q]] += own.remainder[j, k]
    call(work.linear_algebra, ADD_ROWS, work)


@routine
def sums(task: int, own: Sums) -> float:
    work, total = own.work, 0.0
    if task <= HESSIAN:
        wanted = work.foreseen if task == VALUE else task
        if wanted == GRADIENT and len(own.index) <= CHEAP_METRIC:
            wanted = METRIC
        if task == VALUE or task > own.done or (task == METRIC and own.done == HESSIAN):
            _sum(own, wanted)
        if task == GRADIENT:
            for k in range(len(own.index)):
                work.gradient[own.index[k]] += own.gradient[k]
        elif task > GRADIENT:
            _hand_over(own, task)
        return own.value
    if task == LOAD:
        total = _start(own, own.constants)
        for first in range(0, work.sources[own.source] if len(own.constants.vectors) else 0, own.constants.block):
            total += _run_block(own, own.constants, first)
    elif task == RESET:
        own.met_wall = False
    elif task == OPEN_WALL:
        total = own.met_wall and work.barrier == 0.0
    elif task == RAISE and not abs(own.value) < math.inf:
        total = math.nan
    return total
