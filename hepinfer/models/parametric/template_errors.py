"""What the limited statistics of templates add to the errors of a fit."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.models.model import Data
from hepinfer.models.parametric.spectra import Template

NEGLIGIBLE = 1.1  # the factor by which templates may widen an error and still count as exact
SHIFT = 1e-3  # of a bin's content, in its own errors
FEW_EVENTS = (
    "the templates' own statistical errors widen that of {name} by {growth:.0%}, which only the fit's symmetric "
    "errors allow for; use hi.binned with a StatError, or Template(..., variances=0) to take a template as exact"
)


def _with_one_bin_raised(model: Any) -> Iterator[Any]:
    """The model once for each bin of each template that has an error."""
    for number, (axis, leaf) in enumerate(model.mixture.leaves):
        for index in np.flatnonzero(leaf.variances) if isinstance(leaf, Template) else ():
            raised, mixture = copy.copy(leaf), copy.copy(model.mixture)
            raised.contents, mixture.leaves = leaf.contents.copy(), list(mixture.leaves)
            raised.contents[index] += SHIFT * leaf.variances[index] ** 0.5
            mixture.leaves[number] = axis, raised
            yield model.replace(mixture=mixture)


def template_spread(model: Any, values: Array, data: Data) -> Array:
    """The covariance that the templates' errors give the gradient of ln L."""
    gradients = [raised.gradient(values, data) for raised in _with_one_bin_raised(model)]
    if not gradients:
        return np.zeros((len(values), len(values)))
    changes = (np.array(gradients) - model.gradient(values, data)) / (2 * SHIFT)
    return changes.T @ changes


@np.errstate(all="ignore")
def template_refusal(model: Any, data: Data) -> str:
    """Why the likelihood is too narrow for intervals and limits, if it is. This takes a fit."""
    if next(_with_one_bin_raised(model), None) is None:
        return ""
    (lower, upper), batch = model.parameters.box(), model.batch(data)
    best, free = model.minimize(batch, model.parameters.start[None], lower, upper, True).values[0], lower < upper
    curvature = 0.5 * model.hessian(best, data)[np.ix_(free, free)]
    if not (free.any() and np.isfinite(curvature).all()):
        return ""
    scale = np.where(curvature.diagonal() > 0, curvature.diagonal(), np.inf) ** -0.5
    covariance = np.linalg.pinv(curvature * np.outer(scale, scale)) * np.outer(scale, scale)
    added = covariance @ template_spread(model, best, data)[np.ix_(free, free)] @ covariance
    factors = np.nan_to_num(np.sqrt(1 + added.diagonal() / np.abs(covariance.diagonal())))
    name = np.array(model.parameters.names)[free][factors.argmax()]
    return FEW_EVENTS.format(name=name, growth=factors.max() - 1) if factors.max() > NEGLIGIBLE else ""
