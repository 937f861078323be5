"""Finished blocks of toys in an SQLite file, whose transactions survive a kill or a full disk."""

import functools
import hashlib
import json
import os
import sqlite3
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import hepinfer
from hepinfer.arrays import Array
from hepinfer.cache import cache_folder
from hepinfer.errors import FileError, HepinferWarning, InputError
from hepinfer.io.atomic import atomic_path
from hepinfer.toys.identity import difference, is_first_edition

FORMAT = "hepinfer-toys"
FORMAT_VERSION = 1
COMMIT_SECONDS = 1.0
PATIENCE_SECONDS = 20.0  # with another process that holds the file
_SCHEMA = (
    "CREATE TABLE header (json TEXT NOT NULL)",
    """CREATE TABLE blocks (
        key TEXT, seed TEXT, block INTEGER, columns INTEGER NOT NULL, rows BLOB NOT NULL, PRIMARY KEY (key, seed, block)
    )""",
)
# Another process may have stored more toys of the same block.
_STORE = """INSERT INTO blocks VALUES (?, ?, ?, ?, ?) ON CONFLICT (key, seed, block)
    DO UPDATE SET rows = excluded.rows WHERE length(excluded.rows) > length(rows)"""
PathLike = str | os.PathLike[str]


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise FileError(f"cannot use the checkpoint {path}: {error}") from None
    except (sqlite3.Error, KeyError, TypeError, ValueError) as error:
        raise FileError(f"{path} is not a hepinfer checkpoint, or is damaged: {error}") from None


def _open(path: PathLike, new_header: Mapping[str, Any] | None = None) -> tuple[sqlite3.Connection, dict[str, Any]]:
    """The file and its header. With `new_header`, one that is missing or empty is set up, by one process only."""
    with _naming(path):
        address = f"{Path(path).resolve().as_uri()}?mode={'rwc' if new_header else 'rw'}"
        database = sqlite3.connect(address, uri=True, timeout=PATIENCE_SECONDS)
        try:
            if new_header and _is_empty(database):
                with database:
                    database.execute("BEGIN IMMEDIATE")
                    if _is_empty(database):
                        for statement in _SCHEMA:
                            database.execute(statement)
                        database.execute("INSERT INTO header VALUES (?)", [json.dumps(new_header)])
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


def _is_empty(database: sqlite3.Connection) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _header(path: PathLike) -> dict[str, Any]:
    database, header = _open(path)
    database.close()
    return header


class Checkpoint:
    """The blocks of one seed, and those of other seeds that were merged in. Use it as a context manager.

    All are held in memory, and written to `path` if there is one. A file that is only a convenience, and not `needed`,
    is given up at its first fault. `is_first_edition` says that 0.2.0 or earlier made the file.
    """

    def __init__(self, path: PathLike | None, description: Mapping[str, Any], seed: int, needed: bool = True) -> None:
        self._path, self._seed, self._needed = path or "", str(seed), needed
        self._blocks: dict[str, dict[int, Array]] = {}
        self._merged: dict[str, list[Array]] = {}
        self._waiting: list[tuple[Any, ...]] = []
        self._database: sqlite3.Connection | None = None
        self._committed, self.is_first_edition = time.monotonic(), False
        if path is None:
            return
        with self._guarded():
            own = {"format": FORMAT, "version": FORMAT_VERSION, "seeds": [int(seed)], **description}
            self._database, header = _open(path, own)
            if found := _mismatch(header, description, seed):
                raise FileError(f"the checkpoint {path} was made with {found}; name another file, or delete it")
            self.is_first_edition = is_first_edition(header)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with _naming(self._path):
                yield
        except FileError:
            self._close()
            if self._needed:
                raise

    def _close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database, self._waiting = None, []

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._commit(PATIENCE_SECONDS if self._needed and error is None else 0.0)
        if self._waiting and self._needed and error is None:
            problem = f"another process holds the checkpoint {self._path}, so the last toys are not in it"
            warnings.warn(problem, HepinferWarning, stacklevel=2)
        self._close()

    def blocks(self, key: str) -> dict[int, Array]:
        """This seed's blocks of one ensemble."""
        if key not in self._blocks:
            self._blocks[key], self._merged[key] = {}, []
            if self._database is not None:
                query = "SELECT seed, block, columns, rows FROM blocks WHERE key = ? ORDER BY seed, block"
                with self._guarded():
                    self._wait_at_most(PATIENCE_SECONDS)
                    for seed, block, columns, stored in self._database.execute(query, [key]):
                        rows = np.frombuffer(stored, "<f8").reshape(-1, columns)
                        if seed == self._seed:
                            self._blocks[key][block] = rows
                        else:
                            self._merged[key].append(rows)
        return self._blocks[key]

    def merged_blocks(self, key: str) -> list[Array]:
        """The other seeds' blocks."""
        self.blocks(key)
        return self._merged[key]

    def store(self, key: str, block: int, rows: Array) -> None:
        self.blocks(key)[block] = rows
        if self._database is not None:
            self._waiting.append((key, self._seed, block, rows.shape[1], rows.astype("<f8").tobytes()))
            if time.monotonic() > self._committed + COMMIT_SECONDS:
                self._commit(0.0)

    def _wait_at_most(self, seconds: float) -> None:
        if self._database is not None:
            self._database.execute(f"PRAGMA busy_timeout = {int(1000 * seconds)}")

    def _commit(self, patience: float) -> None:
        """While another process reads or writes the file, the blocks keep waiting."""
        self._committed = time.monotonic()
        if self._database is None or not self._waiting:
            return
        with self._guarded():
            self._wait_at_most(patience)
            try:
                with self._database:
                    self._database.executemany(_STORE, self._waiting)
                self._waiting = []
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise


def _mismatch(header: Mapping[str, Any], description: Mapping[str, Any], seed: int) -> str | None:
    seeds = f"another seed ({', '.join(map(str, header['seeds']))} there and {seed} here)"
    return difference(header, description) or (None if seed in header["seeds"] else seeds)


@functools.lru_cache(maxsize=10_000)
def _first_edition_header(path: Path) -> dict[str, Any]:
    return _header(path)


@dataclass
class Folder:
    """Checkpoints that are named after their runs. A `temporary` folder's files go when the whole job is done."""

    path: Path
    temporary: bool
    used: list[Path] = field(default_factory=list)

    def file(self, verb: str, call: str, description: Mapping[str, Any], seed: int) -> Path:
        """`call` keeps apart runs that could share toys, but must not delete them under each other."""
        digits = "?" * 24  # in the names of the first edition
        for path in sorted([*self.path.glob(f"{digits}.toys"), *self.path.glob(f"{verb}-{digits}.toys")]):
            with suppress(FileError, KeyError):
                if _mismatch(_first_edition_header(path), description, seed) is None:
                    break
        else:
            # Rounded, since the last digits differ between processors
            rounded = json.loads(json.dumps(description), parse_float=lambda text: f"{float(text):.7g}")
            name = json.dumps([rounded, seed, (call, hepinfer.__version__) if self.temporary else ()])
            path = self.path / f"{verb}-{hashlib.sha256(name.encode()).hexdigest()[:32]}.toys"
        self.used.append(path)
        return path


@contextmanager
def temporary_folder() -> Iterator[Folder | None]:
    """In the cache, if there is one. What was kept there is deleted once the block ends without an error."""
    path = cache_folder("toys")
    folder = Folder(path, temporary=True) if path else None
    yield folder
    for file in folder.used if folder else ():
        with suppress(OSError):
            file.unlink()


@contextmanager
def checkpoint_for(
    place: PathLike | Folder | bool | None, description: Mapping[str, Any], seed: int, verb: str, call: str
) -> Iterator[Checkpoint]:
    """A run's checkpoint: in the named file or folder, in memory, or for True in the cache until it is done."""
    if place is True:
        with temporary_folder() as folder, checkpoint_for(folder, description, seed, verb, call) as checkpoint:
            yield checkpoint
        return
    path = place.file(verb, call, description, seed) if isinstance(place, Folder) else place or None
    needed = not (isinstance(place, Folder) and place.temporary)
    with Checkpoint(path, description, seed, needed) as checkpoint:
        yield checkpoint


def merge_toys(checkpoints: Sequence[PathLike], output: PathLike) -> None:
    """Pool the checkpoints of jobs that differ only in their seed. A run with any of those seeds then uses all toys."""
    if isinstance(checkpoints, str | os.PathLike) or not checkpoints:
        raise InputError("merge_toys needs a list of checkpoint files")
    headers = []
    owners: dict[int, PathLike] = {}
    for path in checkpoints:
        headers.append(header := _header(path))
        with _naming(path):
            if found := difference(headers[0], header):
                raise FileError(f"{checkpoints[0]} cannot merge with {path}: it was made with {found}")
            for seed in header["seeds"]:
                if seed in owners:
                    raise FileError(f"{owners[seed]} and {path} overlap: both hold the toys of seed {seed}")
                owners[seed] = path
    if Path(output).exists() and not any(Path(output).samefile(path) for path in checkpoints):
        raise FileError(f"{output} exists and its toys would be lost; add it to the inputs, or name another file")
    merged_header = headers[0] | {"seeds": sorted(owners)}
    with atomic_path(output) as temporary, closing(_open(temporary, merged_header)[0]) as merged:
        for path in checkpoints:
            with closing(_open(path)[0]) as source, _naming(path), merged:
                merged.executemany(_STORE, source.execute("SELECT * FROM blocks"))
