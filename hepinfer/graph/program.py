"""From a graph to a list of instructions, and evaluating one from Python."""

import functools
import threading
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.graph.nodes import (
    ADD,
    CONSTANT,
    DIVIDE,
    MULTIPLY,
    SUBTRACT,
    VARIABLE,
    Node,
    Operation,
    walk,
)
from hepinfer.graph.operations import EXTERNAL, HELD, LOWER_PRODUCT, TABLE

BLOCK = 128  # points evaluated together: few enough for the processor's first cache, and enough to hide the dispatch
PYTHON_BLOCK = 8192  # where each block costs a call to Python
ONCE, SCALAR, VECTOR = range(3)  # stages: what depends on nothing, on single numbers alone, and on the points
Place = tuple[bool, int]  # whether it holds a value for each point, and its number among those of that kind


class Instruction(NamedTuple):
    name: str
    results: list[Place]
    operands: list[Place]
    detail: Any = None  # of a routine


def _group(node: Node) -> Hashable | None:
    """What the nodes have in common that one call of a routine computes together; None for a plain operation."""
    if node.operation.binds:
        return node.operation, node.operands[0], *node.operands[2:]
    if node.operation is EXTERNAL or node.operation.name == "faddeeva":
        return node.operation, node.payload[0] if node.operation is EXTERNAL else None, *node.operands
    return None


def _outer_parts(expressions: Sequence[Node], x: Node) -> list[Node]:
    """The largest parts that do not depend on x, which are computed outside an integral over it."""
    inside = walk(expressions, lambda node: _needs(node) if x in node.inputs else ())
    return [node for node in inside if x not in node.inputs and node.operation is not CONSTANT]


def _needs(node: Node) -> Sequence[Node]:
    if not node.operation.binds:
        return node.operands
    return *node.operands[3:], *_outer_parts(node.operands[1:3], node.operands[0])


class Program:
    """Computes `vectors` at each point, and `scalars` once, from the inputs.

    Inputs are usually variables. `columns` have a value at each point, and `numbers` a single one.
    """

    def __init__(
        self, numbers: Sequence[Node], columns: Sequence[Node], scalars: Sequence[Node], vectors: Sequence[Node]
    ) -> None:
        self.stages: tuple[list[Instruction], ...] = ([], [], [])
        self.constants: dict[int, Any] = {}  # by scalar place: a number, or a table
        self.sizes = [len(numbers), len(columns)]  # how many scalar and vector places there are
        self.calls_python = self.mixes_points = False
        self._stage = dict.fromkeys(numbers, SCALAR) | dict.fromkeys(columns, VECTOR)
        self._place = {node: (False, k) for k, node in enumerate(numbers)}
        self._place |= {node: (True, k) for k, node in enumerate(columns)}
        self._spread: dict[Place, Place] = {}
        self._emit_all([*scalars, *vectors])
        self.numbers, self.columns = len(numbers), len(columns)
        self.scalars = [self._place[node] for node in scalars]
        self.vectors = [self._as_vector(node) for node in vectors]
        self._reuse_places()
        self.machines = threading.local()
        del self._stage, self._place, self._spread

    def _emit_all(self, roots: list[Node]) -> None:
        members: dict[Hashable, list[Node]] = {}
        for node in walk(roots, lambda node: () if node in self._place else _needs(node)):
            if node not in self._place and (key := _group(node)) is not None:
                members.setdefault(key, []).append(node)

        def below(node: Node) -> Sequence[Node]:
            if node in self._place:
                return ()
            together = members.get(_group(node))
            return [needed for member in together for needed in _needs(member)] if together else node.operands

        for node in walk(roots, below):
            if node in self._place:
                continue
            if node.operation is VARIABLE:
                raise KeyError(f"no value is given for {node.payload}")
            if (key := _group(node)) is not None:
                self._emit_routine(members[key])
            else:
                self._emit(node)

    def _new(self, stage: int, *nodes: Node) -> Place:
        place = stage == VECTOR, self.sizes[stage == VECTOR]
        self.sizes[stage == VECTOR] += 1
        for node in nodes:
            self._stage[node], self._place[node] = stage, place
        return place

    def _as_vector(self, node: Node) -> Place:
        if (place := self._place[node])[0]:
            return place
        if place not in self._spread:
            self._spread[place] = self._new(VECTOR)
            self.stages[self._stage[node]].append(Instruction("spread", [self._spread[place]], [place]))
        return self._spread[place]

    def _emit(self, node: Node) -> None:
        operation, operands = node.operation, node.operands
        if operation in (CONSTANT, TABLE):
            self.constants[self._new(ONCE, node)[1]] = node.payload
            return
        if operation is HELD:
            self._stage[node], self._place[node] = self._stage[operands[0]], self._place[operands[0]]
            return
        self.mixes_points |= operation is LOWER_PRODUCT
        stage = VECTOR if operation is LOWER_PRODUCT else max(self._stage[operand] for operand in operands)
        name, places = operation.name, [self._place[operand] for operand in operands]
        if stage == VECTOR:
            name, places = self._for_vectors(operation, operands)
        self.stages[stage].append(Instruction(name, [self._new(stage, node)], places))

    def _for_vectors(self, operation: Operation, operands: Sequence[Node]) -> tuple[str, list[Place]]:
        """Arithmetic takes a single number as it is. For other operations it is spread over a block."""
        first, last = self._place[operands[0]], self._place[operands[-1]]
        if operation.name in ("look_up", "lower_product"):
            return operation.name, [first, self._as_vector(operands[1])]
        if operation in (SUBTRACT, DIVIDE) and not last[0]:
            inverse = -operands[1] if operation is SUBTRACT else 1 / operands[1]
            self._emit_all([inverse])
            return "shift" if operation is SUBTRACT else "scale", [first, self._place[inverse]]
        if operation in (ADD, MULTIPLY) and first[0] != last[0]:
            return "shift" if operation is ADD else "scale", sorted([first, last], reverse=True)
        return operation.name, [self._as_vector(operand) for operand in operands]

    def _emit_routine(self, members: list[Node]) -> None:
        first = members[0]
        operands, detail = list[Node](first.operands), [member.payload for member in members]
        if first.operation.binds:
            x, _, original, *limits = first.operands
            expressions = [original, *(member.operands[1] for member in members)]
            outer = sorted(_outer_parts(expressions, x), key=lambda node: self._place[node][0])
            count = sum(not self._place[node][0] for node in outer)
            inner = Program(outer[:count], [*outer[count:], x], [], expressions)
            operands, detail = [*outer, *limits], [inner]
            self.calls_python |= inner.calls_python
        self.calls_python |= first.operation is EXTERNAL
        stage = max(self._stage[operand] for operand in operands)
        if first.operation.name == "faddeeva" and stage == VECTOR:
            places = [self._as_vector(operand) for operand in operands]
        else:
            places = [self._place[operand] for operand in operands]
        results = [self._new(stage, member) for member in members]
        self.stages[stage].append(Instruction(first.operation.name, results, places, detail))

    def _reuse_places(self) -> None:
        """Give a block's place to a later result once its last reader has run, so that few stay in use."""
        kept = sorted({*((True, k) for k in range(self.columns)), *self._spread.values(), *self.vectors})
        renamed = {place: (True, k) for k, place in enumerate(kept)}
        last_read = {place: step for step, own in enumerate(self.stages[VECTOR]) for place in own.operands if place[0]}
        free: list[Place] = []
        self.sizes[1] = len(kept)
        for step, instruction in enumerate(self.stages[VECTOR]):
            for place in instruction.results:
                if place not in renamed:
                    renamed[place] = free.pop() if free else self._new(VECTOR)
            ended = {place for place in instruction.operands if last_read.get(place) == step}
            free += [renamed[place] for place in sorted(ended) if renamed[place][1] >= len(kept)]
        for instruction in (own for stage in self.stages for own in stage):
            for places in (instruction.results, instruction.operands):
                places[:] = [renamed.get(place, place) for place in places]
        self.vectors = [renamed[place] for place in self.vectors]

    def new_machine(self, block: int | None = None) -> Any:
        """Memory for the program, for one thread and blocks of so many points."""
        from hepinfer.graph.machine import assemble  # it loads numba

        return assemble(self, block or (PYTHON_BLOCK if self.calls_python else BLOCK))

    def machine(self, block: int | None = None) -> Any:
        """This thread's own machine, for a user that reads the outputs before anything else runs it."""
        if getattr(self.machines, "block", -1) != block:
            self.machines.latest, self.machines.block = self.new_machine(block), block
        return self.machines.latest


program_of = functools.lru_cache(maxsize=512)(Program)


def evaluate(outputs: Sequence[Node], values: Mapping[Node, Any]) -> Array:
    """A row for each output. `values` maps variables to numbers, or to flat arrays of one length."""
    columns = {node: value for node, value in values.items() if getattr(value, "ndim", 0)}
    numbers = [node for node in values if node not in columns]
    return evaluate_at(outputs, numbers, np.array([[values[node] for node in numbers]], float), columns)[0]


def evaluate_at(outputs: Sequence[Node], numbers: Sequence[Node], rows: Array, columns: Mapping[Node, Array]) -> Array:
    """For each of the `rows` of values of the variables `numbers`: each output, at all points of any `columns`."""
    from hepinfer.graph.machine import run_on_columns

    scalars, vectors = ((), tuple(outputs)) if columns else (tuple(outputs), ())
    program = program_of(tuple(numbers), tuple(columns), scalars, vectors)
    points = len(next(iter(columns.values()))) if columns else 0
    is_one_block = program.mixes_points or (program.calls_python and points > PYTHON_BLOCK)
    return run_on_columns(program.machine(points if is_one_block else None), rows, list(columns.values()))
