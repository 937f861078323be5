"""Keeping one entry for each event, in ntuples that repeat events within or across files."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from hepinfer.errors import InputError
from hepinfer.ntuple.filling import Request, read_part
from hepinfer.ntuple.integers import MAX_EXACT_INTEGER
from hepinfer.ntuple.sources import Part
from hepinfer.parallel.tasks import Workers, map_tasks


def without_duplicates(parts: Sequence[Part], request: Request, workers: Workers = None) -> list[Part]:
    """The parts, skipping each selected entry whose variables, such as run and event, equal an earlier one's."""
    numbered = dataclasses.replace(request, variables=(*request.variables, "LocalEntry$"))
    blocks = [rows for rows, _ in map_tasks(functools.partial(read_part, request=numbered), parts, workers)]
    keys = np.concatenate([rows[:, :-2] for rows in blocks])
    if not (np.abs(keys) < MAX_EXACT_INTEGER).all():
        raise InputError("the values that tell events apart must be finite and below 2^53")
    order = np.lexsort(keys.T)  # stable, so the first of equal rows stays first
    first = np.ones(len(keys), bool)
    first[order[1:]] = np.diff(keys[order], axis=0).any(axis=1)
    firsts = np.split(first, np.cumsum([len(rows) for rows in blocks])[:-1])
    return [
        dataclasses.replace(part, skipped=np.setdiff1d(rows[:, -2], rows[kept, -2]).astype(np.int64).tobytes())
        for part, rows, kept in zip(parts, blocks, firsts, strict=True)
    ]
