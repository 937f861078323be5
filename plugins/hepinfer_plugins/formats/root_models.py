"""What HistFactory means in ROOT, whether it is written as XML or as HS3."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import FileError

OFFSET = "__offset"  # ends the name of a sample that takes back what was added to another to keep it off the floor
NO_ERROR = 1e-30  # ROOT's HS3 reader takes the errors of a sample that has only zeros to be Poisson errors
INFINITY = 1e30
SMALLEST_FACTOR = 1e-10


def bound(value: float) -> float:
    return math.copysign(math.inf, value) if abs(value) >= INFINITY else value


def components(name: str, size: int) -> tuple[str, ...]:
    return tuple(f"{name}[{index}]" for index in range(size))


def base_name(names: tuple[str, ...]) -> str | None:
    """The inverse of `components`, if there is one."""
    base = names[0].removesuffix("[0]")
    return base if names == components(base, len(names)) else None


@dataclass
class Overrides:
    """The parameters and constraints that the modifiers alone do not imply."""

    parameters: dict[str, "hi.Parameter"] = field(default_factory=dict)
    constraints: dict[str, Any] = field(default_factory=dict)

    def constrain(self, name: str, constraint: Any) -> None:
        if self.constraints.setdefault(name, constraint) != constraint:
            raise FileError(f"the parameter {name!r} is given two different constraints")

    def bin_factors(self, names: tuple[str, ...], relative: Array, kind: str) -> "hi.BinFactors":
        """Factors with these relative errors. One without an error is fixed, under a term of unit width."""
        for name, error in zip(names, relative.tolist(), strict=True):
            if not (error == 0 or 1e-100 < error < 1e100):
                raise FileError(f"{name!r} has the relative error {error:g}")
            width = error or 1.0
            gaussian = kind == "gaussian"
            self.constrain(
                name, hi.GaussianConstraint(1.0, width) if gaussian else hi.PoissonConstraint(*[width**-2] * 2)
            )
            self.parameters[name] = hi.Parameter(name, 1.0, SMALLEST_FACTOR, math.inf, error == 0)
        return hi.BinFactors(names)

    def shape_sys(self, name: str, relative: Array, kind: Any, nominal: Array) -> Any:
        """In ROOT, samples may share a ShapeSys, and its factors are free in bins without a yield too."""
        if len(relative) != len(nominal):
            raise FileError(f"{name!r} has {len(relative)} errors for {len(nominal)} bins")
        names = components(name, len(nominal))
        shared = names[0] in self.parameters
        factors = self.bin_factors(names, relative, kind)
        return factors if shared else hi.ShapeSys(name, relative * np.abs(nominal), kind)


def floored(samples: list["hi.Sample"]) -> list["hi.Sample"]:
    """ROOT holds a morphed template at or above zero. An offset, which we write to avoid that, is taken out again."""
    by_name = {sample.name: sample for sample in samples}
    offsets = {
        name: by_name[name + OFFSET] for name in by_name if _is_offset(by_name.get(name + OFFSET), by_name[name])
    }
    kept = []
    for sample in samples:
        if sample.name in offsets:
            kept.append(_without_offset(sample, offsets[sample.name]))
        elif not (sample.name.endswith(OFFSET) and sample.name.removesuffix(OFFSET) in offsets):
            morphed = any(isinstance(modifier, hi.HistoSys) for modifier in sample.modifiers)
            kept.append(replace(sample, floor=0.0) if morphed else sample)
    return kept


def _signature(modifier: Any) -> Any:
    if isinstance(modifier, hi.ShapeSys):
        return hi.BinFactors(components(modifier.name, len(modifier.errors)))
    return modifier.name if isinstance(modifier, hi.StatError) else modifier


def _is_offset(candidate: "hi.Sample | None", sample: "hi.Sample") -> bool:
    if candidate is None or np.shape(candidate.nominal) != np.shape(sample.nominal):
        return False
    factors = [_signature(modifier) for modifier in sample.modifiers if not isinstance(modifier, hi.HistoSys)]
    has_errors = any(
        isinstance(modifier, hi.StatError) and max(modifier.errors) > NO_ERROR for modifier in candidate.modifiers
    )
    return factors == list(map(_signature, candidate.modifiers)) and not has_errors


def _without_offset(sample: "hi.Sample", offset: "hi.Sample") -> "hi.Sample":
    nominal, modifiers = sample.nominal + offset.nominal, []
    for modifier in sample.modifiers:
        if isinstance(modifier, hi.HistoSys):
            modifier = replace(modifier, hi=modifier.hi + offset.nominal, lo=modifier.lo + offset.nominal)
        elif isinstance(modifier, hi.ShapeSys):
            share = np.divide(np.abs(nominal), sample.nominal, out=np.zeros(len(nominal)), where=sample.nominal > 0)
            modifier = replace(modifier, errors=modifier.errors * share)
        modifiers.append(modifier)
    return hi.Sample(sample.name, nominal, tuple(modifiers))
