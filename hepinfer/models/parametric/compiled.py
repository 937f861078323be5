"""The fast path of an unbinned likelihood, for a sum of shapes of one observable that the kernels know."""

import numpy as np

from hepinfer.arrays import Array
from hepinfer.expressions import Node
from hepinfer.models.parametric import jets
from hepinfer.models.parametric.arguments import Variables, compute
from hepinfer.models.parametric.events import Stack
from hepinfer.models.parametric.mixture import Mixture

NOTHING = np.zeros((0, 0))


class CompiledSum:
    @classmethod
    def of(cls, mixture: Mixture) -> "CompiledSum | None":
        known = all(leaf.kind is not None for _, leaf in mixture.leaves)
        return (
            cls(mixture) if known and len(mixture.intervals) == 1 and np.isfinite(mixture.intervals[0]).all() else None
        )

    def __init__(self, mixture: Mixture) -> None:
        self.nodes: list[Node] = []
        self.mixture, self.leaves, terms = mixture, [], []
        for coefficient, (member,) in mixture.terms:
            leaf = mixture.leaves[member][1]
            terms.append((leaf.kind, len(self.nodes), len(leaf.nodes)))
            self.leaves.append((leaf, len(self.nodes), len(self.nodes) + 1 + len(leaf.nodes)))
            self.nodes += [coefficient, *leaf.nodes]
        constants = [leaf.constants() for leaf, _, _ in self.leaves]
        fixed = np.zeros((len(terms), max(map(len, constants))))
        for row, own in zip(fixed, constants, strict=True):
            row[: len(own)] = own
        self.layout = np.array(terms), fixed, mixture.intervals[0].T.copy()

    def evaluate(self, variables: Variables, data: Stack, factor: float, extended: bool) -> jets.Number | None:
        """`factor` × ln L without its constants, NaN where it is not defined; None if the general path must decide."""
        from hepinfer.models.parametric.kernels.sums import likelihood

        numbers, size = [compute(node, variables) for node in self.nodes], len(data.totals)
        moving, slots = np.array([isinstance(number, jets.Jet) for number in numbers]), np.empty((len(numbers), size))
        for slot, number in enumerate(numbers):
            slots[slot] = jets.plain(number)
        valid, signed = np.ones(size, bool), False
        for leaf, first, stop in self.leaves:
            valid &= leaf.is_valid(*slots[first + 1 : stop])
            signed = signed or slots[first].min() < 0 or leaf.may_be_negative(*slots[first + 1 : stop])
        points, invalid = slots.T.copy(), np.flatnonzero(~valid)
        if len(invalid) == size:
            return None
        if len(invalid):
            points[invalid] = points[valid.argmax()]
        arguments = ((leaf, list(points.T[first + 1 : stop])) for leaf, first, stop in self.leaves)
        layout = (*self.layout, _owned(self.mixture.watched(arguments, size)[0]) if signed else NOTHING)
        results = (
            np.zeros((size, 2)),
            np.zeros((size, 2, len(numbers))),
            np.zeros((size, 2, len(numbers), len(numbers))),
        )
        weights = NOTHING if data.weights is None else _owned(data.weights)
        if not likelihood(layout, points, moving, _owned(data.x[0]), weights, results):  # type: ignore[arg-type]
            return None
        results[0][invalid] = np.nan
        if extended:
            total = [(part[:, 0] - part[:, 1]) * factor for part in results]
        else:
            logs, visible = (jets.Jet(*(part[:, k] for part in results)) for k in range(2))
            jet = (logs - jets.log(visible) * data.totals) * factor
            total = [jet.value, jet.gradient, jet.hessian]
        inner = [number for number in numbers if isinstance(number, jets.Jet)]
        if len(inner) < len(numbers):
            total[1:] = total[1][:, moving], total[2][:, moving][:, :, moving]
        return jets.compose(total[0], total[1], total[2], inner)


def _owned(array: Array) -> Array:
    """In the one layout for which the kernel is compiled."""
    return array if array.flags.carray else np.array(array, order="C")
