"""Finished blocks of toys in an SQLite file, whose transactions survive a kill or a full disk."""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import hepinfer
from hepinfer.arrays import Array
from hepinfer.cache import cache_folder
from hepinfer.errors import FileError, InputError
from hepinfer.io.atomic import atomic_path
from hepinfer.models.model import Model

FORMAT = "hepinfer-toys"
FORMAT_VERSION = 1
COMMIT_SECONDS = 1.0
_SCHEMA = """
    CREATE TABLE header (json TEXT NOT NULL);
    CREATE TABLE blocks (
        key TEXT, seed TEXT, block INTEGER, columns INTEGER NOT NULL, rows BLOB NOT NULL, PRIMARY KEY (key, seed, block)
    );
"""
PathLike = str | os.PathLike[str]


def describe(model: Model, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What a checkpoint shares with its run. A model is known by its parameters and its likelihood at a few points."""
    parameters, (lower, upper) = model.parameters, model.parameters.box()
    layout = repr((parameters.names, model.pois, parameters.start.tolist(), lower.tolist(), upper.tolist()))
    probes = [model.twice_nll()]
    for scale in (0.01, -0.02, 0.3, -0.4):
        shifts = scale * (1.5 + np.sin(np.arange(len(lower)) + scale)) * np.where(parameters.start, parameters.start, 1)
        probes.append(model.evaluate(np.clip(parameters.start + shifts, lower, upper), model.data))
    digest = hashlib.sha256(layout.encode()).hexdigest()
    return {"settings": dict(settings), "parameters": digest, "probes": np.minimum(probes, 1e300).tolist()}


def _difference(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    for name, value in wanted["settings"].items():
        if stored["settings"].get(name) != value:
            return f"other settings ({name} is {stored['settings'].get(name)!r} there and {value!r} here)"
    same = stored["parameters"] == wanted["parameters"] and np.allclose(stored["probes"], wanted["probes"], 1e-11, 1e-9)
    if not same:
        return "another model, other data or other parameter settings"
    measured = [own["measured"] for own in (stored, wanted) if own.get("measured")]
    if len(measured) == 2 and not np.allclose(measured[0], measured[1], rtol=1e-4, atol=1e-4):
        return "another statistic of the same name"
    return None


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise FileError(f"cannot use the checkpoint {path}: {error}") from None
    except (sqlite3.Error, KeyError, TypeError, ValueError) as error:
        raise FileError(f"{path} is not a hepinfer checkpoint, or is damaged: {error}") from None


def _open(path: PathLike) -> tuple[sqlite3.Connection, dict[str, Any]]:
    with _naming(path):
        database = sqlite3.connect(f"{Path(path).resolve().as_uri()}?mode=rw", uri=True)
        try:
            header = json.loads(database.execute("SELECT json FROM header").fetchone()[0])
            if header["format"] != FORMAT or header["version"] != FORMAT_VERSION:
                raise FileError(
                    f"{path} has checkpoint version {header['version']}, newer than the version {FORMAT_VERSION} "
                    "that this hepinfer reads; upgrade hepinfer"
                )
        except BaseException:
            database.close()
            raise
    return database, header


@contextmanager
def _create(path: PathLike, header: Mapping[str, Any]) -> Iterator[sqlite3.Connection]:
    with atomic_path(path) as temporary, _naming(path), closing(sqlite3.connect(temporary)) as database:
        database.executescript(_SCHEMA)
        database.execute("INSERT INTO header VALUES (?)", [json.dumps(header)])
        yield database
        database.commit()


class Checkpoint:
    """The blocks of one seed, and those of other seeds that were merged in. Use it as a context manager.

    Without a path the blocks are kept in memory.
    """

    def __init__(self, path: PathLike | None, description: Mapping[str, Any], seed: int) -> None:
        self._path, self._seed, self._committed = path or "in memory", str(seed), time.monotonic()
        self._waiting: list[tuple[Any, ...]] = []
        if path is None:
            self._database = sqlite3.connect(":memory:")
            self._database.executescript(_SCHEMA)
            return
        if not Path(path).exists():
            with _create(path, {"format": FORMAT, "version": FORMAT_VERSION, "seeds": [int(seed)], **description}):
                pass
        self._database, header = _open(path)
        with _naming(path):
            difference = _difference(header, description)
            if difference is None and seed not in header["seeds"]:
                difference = f"another seed ({', '.join(map(str, header['seeds']))} there and {seed} here)"
        if difference:
            self._database.close()
            raise FileError(f"the checkpoint {path} was made with {difference}; name another file, or delete it")

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, *_: object) -> None:
        with closing(self._database):
            self._commit()

    def _read(self, key: str, comparison: str) -> list[tuple[int, Array]]:
        self._commit()
        query = f"SELECT block, columns, rows FROM blocks WHERE key = ? AND seed {comparison} ? ORDER BY seed, block"
        with _naming(self._path):
            found = self._database.execute(query, (key, self._seed))
            return [(block, np.frombuffer(rows, "<f8").reshape(-1, columns)) for block, columns, rows in found]

    def blocks(self, key: str) -> dict[int, Array]:
        """This seed's blocks of one ensemble."""
        return dict(self._read(key, "="))

    def merged_blocks(self, key: str) -> list[Array]:
        """The other seeds' blocks."""
        return [rows for _, rows in self._read(key, "!=")]

    def store(self, key: str, block: int, rows: Array) -> None:
        self._waiting.append((key, self._seed, block, rows.shape[1], rows.astype("<f8").tobytes()))
        if time.monotonic() > self._committed + COMMIT_SECONDS:
            self._commit()

    def _commit(self) -> None:
        if self._waiting:
            with _naming(self._path), self._database:
                self._database.executemany("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?, ?)", self._waiting)
            self._waiting, self._committed = [], time.monotonic()


@contextmanager
def checkpoint_for(
    path: PathLike | bool | None, model: Model, settings: Mapping[str, Any], seed: int, measured: Sequence[float] = ()
) -> Iterator[Checkpoint]:
    """A run's checkpoint: the named file, one in memory, or for True a file in the cache that goes once it is done.

    `measured` holds values of the statistic for the observed data, which show whether its code has changed.
    """
    description = describe(model, settings) | {"measured": np.clip(measured, -1e300, 1e300).tolist()} if path else {}
    file = None if isinstance(path, bool) else path
    if path is True and (folder := cache_folder("toys")):
        file = (
            folder / f"{hashlib.sha256(repr((description, seed, hepinfer.__version__)).encode()).hexdigest()[:24]}.toys"
        )
    with Checkpoint(file, description, seed) as checkpoint:
        yield checkpoint
    if path is True and file:
        Path(file).unlink(missing_ok=True)


def merge_toys(checkpoints: Sequence[PathLike], output: PathLike) -> None:
    """Pool the checkpoints of jobs that differ only in their seed. A run with any of those seeds then uses all toys."""
    if isinstance(checkpoints, str | os.PathLike) or not checkpoints:
        raise InputError("merge_toys needs a list of checkpoint files")
    headers = []
    owners: dict[int, PathLike] = {}
    for path in checkpoints:
        database, header = _open(path)
        database.close()
        headers.append(header)
        with _naming(path):
            if difference := _difference(headers[0], header):
                raise FileError(f"{checkpoints[0]} cannot merge with {path}: it was made with {difference}")
            for seed in header["seeds"]:
                if seed in owners:
                    raise FileError(f"{owners[seed]} and {path} overlap: both hold the toys of seed {seed}")
                owners[seed] = path
    if Path(output).exists() and not any(Path(output).samefile(path) for path in checkpoints):
        raise FileError(f"{output} exists and its toys would be lost; add it to the inputs, or name another file")
    with _create(output, headers[0] | {"seeds": sorted(owners)}) as merged:
        for path in checkpoints:
            with closing(_open(path)[0]) as source, _naming(path):
                merged.executemany("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)", source.execute("SELECT * FROM blocks"))
