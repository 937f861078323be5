"""Asimov data."""

from collections.abc import Mapping, Sequence
from typing import Any

from hepinfer.fitting.profile import Profile
from hepinfer.models.model import AnyModel, check_model
from hepinfer.models.parameters import Bounds, Fixed


def asimov(
    model: AnyModel,
    mu: float | Mapping[str, float] | None = None,
    *,
    fitted: bool = False,
    poi: str | Sequence[str] | None = None,
    fix: Fixed | None = None,
    bounds: Bounds | None = None,
    start: Mapping[str, Any] | None = None,
) -> AnyModel:
    """The same model with every observation, auxiliary ones included, at its expectation.

    `mu` is the value of the parameter of interest, or maps names to values. The other parameters keep their starting
    values, so that nothing depends on the observed data; with `fitted` they come from the fit to those data at `mu`.
    """
    model = check_model(model).configure(poi, fix, bounds, start)
    held = {} if mu is None else dict(mu) if isinstance(mu, Mapping) else {model.poi: mu}
    values = model.parameters.vector(held)
    if fitted:
        values = Profile(model, names=list(held)).at(list(held.values())).values[0]
    return model.replace(data=model.expected_data(values))
