"""The covariance at a minimum, kept in factors.

The whole matrix grows with the square of the bins, and is mostly implied. So parameters come in blocks, each of which
follows the earlier ones linearly and has some noise of its own: first the shared parameters, then each group's own, and
last the local ones.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array

ILL_CONDITIONED = 1e7  # a variance this many times the one with all others held has lost half its digits to Cholesky
ROWS_AT_ONCE = 2048  # enough for BLAS to run at its full speed
NOTHING = np.zeros(0, int)


class Block(NamedTuple):
    """The parameters `own` are `response` times those `given`, plus `root` times independent unit noises."""

    own: Array
    given: Array
    response: Array
    root: Array  # upper triangular


class Local(NamedTuple):
    """Parameters that were solved for inside their bins."""

    own: Array
    variance: Array  # with all others held
    bin: Array  # two in one bin then have the covariance -link × link, and others none
    link: Array
    pieces: list[tuple[slice, Array, Array]]  # some of them, the parameters that they follow, and their response


class Information(NamedTuple):
    """The curvature of -ln L by the parameters `outer`, which is `matrix` + L Lᵀ for the `triangle` L."""

    outer: Array
    gradient: Array | None
    matrix: Array  # as in the solver: in each row of the lower triangle the shared parameters, then the row's group
    group_start: Sequence[int] = ()
    triangle: Array | None = None
    local: Local | None = None

    def diagonal(self) -> Array:
        columns = np.arange(len(self.outer))
        for first, last in itertools.pairwise(self.group_start):
            columns[first:last] -= first - self.group_start[0]
        own = self.matrix[np.arange(len(columns)), columns]
        return own if self.triangle is None else own + np.vecdot(self.triangle, self.triangle)


class Undetermined(Exception):
    """The curvature is not positive. The argument lists the parameters to blame."""


class Covariance:
    """Of `size` parameters. Those in no block are held, and have zeros."""

    def __init__(self, size: int, outer: Array, blocks: list[Block], local: Local | None = None) -> None:
        self.size, self.outer, self.blocks, self.local = size, outer, blocks, local

    @classmethod
    def of_matrix(cls, size: int, outer: Array, own: Array, matrix: Array, local: Local | None = None) -> "Covariance":
        """From the whole matrix of the parameters `own`, which may be singular or NaN."""
        root, errors = np.full(matrix.shape, np.nan), np.sqrt(np.abs(matrix.diagonal()))
        if np.isfinite(matrix).all():
            scale = np.where(errors > 0, errors, 1.0)
            variances, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
            spread = axes * np.sqrt(np.maximum(variances, 0.0))
            root = scale[:, None] * _upper_factor(spread[::-1]).T[::-1, ::-1]
        return cls(size, outer, [Block(own, NOTHING, np.zeros((len(own), 0)), root)], local)

    @classmethod
    def unknown(cls, size: int, outer: Array, held: Array) -> "Covariance":
        """NaN for all that is not `held`."""
        own = np.flatnonzero(~held)
        return cls(size, outer, [], Local(own, np.full(len(own), np.nan), 0 * own, np.full(len(own), np.nan), []))

    def times(self, vectors: Array, with_local: bool = True) -> Array:
        """The matrix times columns, which are used up. The rows of local parameters are filled in only if wanted."""
        local, product = self.local, np.zeros(vectors.shape)
        pieces = [(local.own[some], given, response) for some, given, response in local.pieces] if local else []
        for own, given, response in [*pieces, *(block[:3] for block in self.blocks[:0:-1])]:
            if (weights := vectors[own]).any():
                vectors[given] += response.T @ weights
        for own, given, response, root in self.blocks:
            product[own] = root @ (root.T @ vectors[own]) + response @ product[given]
        if local and with_local:
            weights, link = vectors[local.own], local.link[:, None]
            sums = np.zeros((local.bin.max(initial=0) + 1, vectors.shape[1]))
            np.add.at(sums, local.bin, link * weights)
            product[local.own] = local.variance[:, None] * weights - link * (sums[local.bin] - link * weights)
            for own, given, response in pieces:
                product[own] += response @ product[given]
        return product

    def columns(self, indices: Array, rows: Array | None = None) -> Array:
        """The covariance of every parameter, or of those at `rows`, with each of those at `indices`."""
        rows = np.arange(self.size) if rows is None else rows
        with_local, found = (
            bool(self.local and np.isin(rows, self.local.own).any()),
            np.empty((len(rows), len(indices))),
        )
        for first in range(0, len(indices), step := max(2**24 // (self.size + 1), 1)):
            some = np.asarray(indices[first : first + step])
            units = np.zeros((self.size, len(some)))
            units[some, np.arange(len(some))] = 1.0
            found[:, first : first + step] = self.times(units, with_local)[rows]
        return found

    def variances(self) -> Array:
        found = np.zeros(self.size)
        for block in self.blocks:
            found[block.own] = np.vecdot(block.root, block.root)
        followers = [block[:3] for block in self.blocks[1:]]
        if local := self.local:
            found[local.own] = local.variance
            followers += [(local.own[some], given, response) for some, given, response in local.pieces]
        if followers and self.blocks:
            for own, inherited in self._inherited(followers):
                found[own] += inherited
        return found

    def _inherited(self, followers: list[tuple[Array, Array, Array]]) -> Iterator[tuple[Array, Array]]:
        """The variances that parameters take over from those which they follow."""
        from scipy.linalg.blas import dtrmm

        shared, number, place = self.blocks[0], np.full(self.size, -1), np.zeros(self.size, int)
        for k, block in enumerate(self.blocks):
            number[block.own], place[block.own] = k, np.arange(len(block.own))
        waiting: list[tuple[Array, Array]] = []
        count = 0
        for position, (own, given, response) in enumerate(followers, 1):
            on_shared = _spread(response, number[given] == 0, place[given], len(shared.own))
            if (k := number[given].max(initial=0)) > 0:
                on_group = _spread(response, number[given] == k, place[given], len(self.blocks[k].own))
                yield own, np.square(on_group @ self.blocks[k].root).sum(axis=1)
                on_shared = on_shared + on_group @ self.blocks[k].response
            waiting.append((own, on_shared))
            if (count := count + len(own)) >= ROWS_AT_ONCE or position == len(followers):
                indices, rows = map(np.concatenate, zip(*waiting, strict=True))
                noise = dtrmm(1.0, shared.root.T, rows.T, lower=True, overwrite_b=True).T if rows.size else rows
                yield indices, np.vecdot(noise, noise)
                waiting, count = [], 0


def _upper_factor(rows: Array) -> Array:
    """The upper triangular R with RᵀR = rows rowsᵀ."""
    return np.asarray(np.linalg.qr(rows.T, mode="r"))


def _spread(response: Array, chosen: Array, places: Array, width: int) -> Array:
    """The chosen columns, at their places among `width`."""
    if len(chosen) == width and chosen.all():
        return response
    spread = np.zeros((len(response), width))
    spread[:, places[chosen]] = response[:, chosen]
    return spread


def _root_of_inverse(matrix: Array, own: Array) -> Array:
    """The upper triangular R for which R Rᵀ inverts the matrix, of which only the lower triangle is read."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    if not len(own):
        return matrix
    factor, failure = dpotrf(matrix.T)
    if not failure and np.isfinite(factor.diagonal()).all():
        return np.ascontiguousarray(dtrtri(factor, overwrite_c=True)[0])
    lower, diagonal = np.tril(matrix), matrix.diagonal()
    if (faulty := ~np.isfinite(lower + lower.T).all(axis=0) | (diagonal <= 0)).any():
        raise Undetermined(own[faulty].tolist())
    eigenvalues, vectors = np.linalg.eigh(lower / np.sqrt(np.outer(diagonal, diagonal)))
    share = (vectors[:, eigenvalues <= max(eigenvalues[0], 1e-12)] ** 2).sum(axis=1)
    raise Undetermined(own[share > 0.01 * share.max()].tolist())


def _root_with_triangle(matrix: Array, rows: Array, own: Array) -> Array:
    """The same for matrix + rows rowsᵀ. That sum is not formed where it would cost digits."""
    whole = matrix + rows @ rows.T
    try:
        root = _root_of_inverse(whole, own)
        if (np.vecdot(root, root) * whole.diagonal() < ILL_CONDITIONED).all():
            return root
    except Undetermined:
        pass
    upper = _upper_factor(rows)
    if not (np.abs(upper.diagonal()) > 1e-13 * np.linalg.norm(rows, axis=1)).all():
        return _root_of_inverse(whole, own)
    axes, symmetric = np.triu(np.linalg.inv(upper)), np.tril(matrix) + np.tril(matrix, -1).T
    try:
        return axes @ _root_of_inverse(np.eye(len(own)) + axes.T @ symmetric @ axes, own)
    except Undetermined:
        return _root_of_inverse(whole, own)


def invert(information: Information, held: Array) -> Covariance:
    """With the parameters that `held` marks at their values. Raises Undetermined if that is no minimum."""
    outer, matrix, starts = information.outer, information.matrix, information.group_start
    moving = np.flatnonzero(~held[outer])
    shared = moving[moving < starts[0]] if len(starts) > 1 else moving
    rest = matrix[: len(shared), : len(shared)] if shared[-1:].sum() < len(shared) else matrix[np.ix_(shared, shared)]
    blocks, couplings = [], []
    for first, last in itertools.pairwise(starts):
        own = moving[(first <= moving) & (moving < last)]
        root = _root_of_inverse(matrix[np.ix_(own, own - first + starts[0])], outer[own])
        couplings.append(root.T @ matrix[np.ix_(own, shared)])
        blocks.append(Block(outer[own], outer[shared], -root @ couplings[-1], root))
    if couplings:
        coupling = np.concatenate(couplings)
        rest = rest - coupling.T @ coupling
    if information.triangle is None:
        root = _root_of_inverse(rest, outer[shared])
    else:
        root = _root_with_triangle(rest, information.triangle[shared], outer[shared])
    first_block = Block(outer[shared], NOTHING, np.zeros((len(shared), 0)), root)
    return Covariance(len(held), outer, [first_block, *blocks], information.local)
