"""How much each nuisance parameter moves the parameter of interest."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from hepinfer.errors import FitError, InputError, unknown
from hepinfer.fitting.crossing import profile_crossing
from hepinfer.fitting.fit import fit
from hepinfer.fitting.minimize import minimize
from hepinfer.fitting.profile import Profile
from hepinfer.fitting.result import FitResult
from hepinfer.models.model import Model, check_model
from hepinfer.models.parameters import Bounds, Fixed
from hepinfer.results.result import Result


@dataclass(frozen=True)
class Impact:
    """`prefit` and `postfit` are the changes of the parameter of interest when this one is moved (down, up).

    `pull` and `constraint` are its shift and error in units of its prior's width; a free parameter has none (NaN).
    """

    name: str
    value: float
    error: float
    pull: float
    constraint: float
    prefit: tuple[float, float]
    postfit: tuple[float, float]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ImpactsResult(Result):
    """`ranking` is sorted by post-fit impact. `groups` holds the error that each group adds in quadrature."""

    poi: str
    value: float
    total: float
    statistical: float
    systematic: float
    ranking: tuple[Impact, ...]
    groups: dict[str, float]

    def __getitem__(self, name: str) -> Impact:
        by_name = {impact.name: impact for impact in self.ranking}
        if name not in by_name:
            raise InputError(unknown("ranked parameter", name, by_name))
        return by_name[name]

    def rows(self) -> list[tuple[Any, ...]]:
        def pair(changes: tuple[float, float]) -> str:
            return "" if math.isnan(sum(changes)) else "{:+.3g} {:+.3g}".format(*changes)

        return [
            (self.poi, f"{self.value:.4g} ± {self.total:.3g}"),
            *(
                (name, f"{error:.3g}")
                for name, error in [("statistical", self.statistical), ("systematic", self.systematic)]
            ),
            *((name, f"{error:.3g}") for name, error in self.groups.items()),
            ("parameter", "fitted", "post-fit impact", "pre-fit impact"),
            *(
                (row.name, f"{row.value:.3g} ± {row.error:.3g}", pair(row.postfit), pair(row.prefit))
                for row in self.ranking
            ),
        ]

    def plot(self, most: int = 20) -> Any:
        from hepinfer.plot.fits import ranking_figure

        shown = self.ranking[:most]
        columns = np.reshape([(row.prefit, row.postfit, (row.pull, row.constraint)) for row in shown], (-1, 3, 2))
        return ranking_figure(self.poi, [row.name for row in shown], *columns.transpose(1, 0, 2))


def impacts(
    model: Model,
    groups: Mapping[str, Iterable[str]] | None = None,
    *,
    poi: str | Sequence[str] | None = None,
    fix: Fixed | None = None,
    bounds: Bounds | None = None,
    start: Mapping[str, Any] | None = None,
) -> ImpactsResult:
    """Hold each nuisance parameter one pre-fit and one post-fit error from its best value, and fit again.

    `groups` maps a label to parameter names or patterns ("JET_*"). The statistical error is the one left with all
    constrained parameters held. The bounds of the parameter of interest would clip the impacts, so they are lifted.
    """
    model = check_model(model).configure(poi, fix, bounds, start)
    if not isinstance(groups or {}, Mapping):
        raise InputError("groups must map labels to names or patterns, as in {'jets': ['JET_*']}")
    if model.parameters[model.poi].fixed:
        raise InputError(f"impacts need {model.poi!r} to be free")
    best, notes = fit(model), list(model.notes)
    lifted = model.configure(bounds={model.poi: (None, None)}, start=best.values)
    if model.poi not in best.at_bound:
        model = lifted
    elif _continues_past_bound(lifted, best):
        model, best = lifted, fit(lifted)
        notes.append(f"{model.poi} was at a bound, which has been lifted so that it can move")
    if not best.valid:
        raise FitError(f"impacts need a valid fit, but {best.message}")
    priors = model.prior_widths()
    free = [name for name, parameter in model.parameters.items() if not parameter.fixed and name != model.poi]
    ranking = [_impact(model, best, name, priors.get(name)) for name in free]
    if failed := [row.name for row in ranking if math.isnan(sum(row.postfit))]:
        notes.append(f"a fit failed with {', '.join(failed)} moved")
    total = _error(model, best, model.poi)

    def added_by(names: Sequence[str]) -> float:
        held = model.configure(start=best.values, fix=names)
        return math.sqrt(max(total**2 - _error(held, fit(held), model.poi) ** 2, 0.0))

    systematic = added_by([name for name in free if name in priors])
    return ImpactsResult(
        method="impacts",
        poi=model.poi,
        value=best.values[model.poi],
        total=total,
        statistical=math.sqrt(max(total**2 - systematic**2, 0.0)),
        systematic=systematic,
        ranking=tuple(sorted(ranking, key=lambda row: -np.nan_to_num(np.abs(row.postfit)).max())),
        groups={label: added_by(_members(model, patterns)) for label, patterns in (groups or {}).items()},
        notes=tuple(notes),
    )


def _continues_past_bound(lifted: Model, best: FitResult) -> bool:
    """False if the model itself ends at the bound, as a probability does at 0."""
    values = lifted.parameters.vector()
    step = 1e-6 * sum(best.minos.get(lifted.poi, (1.0,)))
    values[lifted.parameters.index(lifted.poi)] -= step if math.isfinite(step) else 1e-6
    return lifted.twice_nll(values) < math.inf


def _members(model: Model, patterns: Iterable[str]) -> list[str]:
    names, members = model.parameters.names, []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matched = [name for name in names if fnmatchcase(name, pattern)] if pattern not in names else []
        members += matched or [names[index] for index in model.parameters.indices(pattern)]
    return [name for name in members if name != model.poi]


def _error(model: Model, best: FitResult, name: str) -> float:
    """The symmetric error or, at a bound or an edge, half the profile interval's length or its one arm."""
    if not math.isnan(best.errors[name]):
        return best.errors[name]
    profile = Profile(model, names=[name], start=model.parameters.vector(list(best.values.values())))
    arms = [abs(profile_crossing(profile, 1.0, side) - best.values[name]) for side in (-1, 1)]
    return sum(arms) / (1 if name in best.at_bound else 2)


def _impact(model: Model, best: FitResult, name: str, prior: tuple[float, float] | None) -> Impact:
    parameters, value, error = model.parameters, best.values[name], _error(model, best, name)
    index, target = parameters.index(name), parameters.index(model.poi)
    values, batch = np.fromiter(best.values.values(), float), model.batch(model.data)
    # The other parameters start where the covariance predicts them.
    slope = np.nan_to_num(best.covariance[index] / (best.covariance[index, index] or math.inf))

    def change(shift: float) -> float:
        lower, upper = parameters.box()
        lower[index] = upper[index] = min(max(value + shift, lower[index]), upper[index])
        if not math.isfinite(lower[index] + shift):
            return math.nan
        moved = minimize(model, batch, values + slope * (lower[index] - value), lower, upper)
        usable = moved.converged[0] and moved.twice_nll[0] < math.inf
        return float(moved.values[0, target] - values[target]) if usable else math.nan

    centre, width = prior or (math.nan, math.nan)
    prefit, postfit = (change(-width), change(width)), (change(-error), change(error))
    return Impact(name, value, error, (value - centre) / width, error / width, prefit, postfit)
