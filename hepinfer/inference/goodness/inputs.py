"""Arrays and histograms as users give them, turned into a comparison."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError
from hepinfer.inference.goodness import measurements
from hepinfer.inference.goodness.comparison import Comparison
from hepinfer.inference.goodness.events import Events, TwoSamples
from hepinfer.inference.goodness.histograms import against_each_other, against_prediction
from hepinfer.models.binned.inputs import bin_contents


def _is_histogram(given: Any) -> bool:
    return hasattr(given, "variances")


def _variances(given: Any, contents: Array, what: str) -> Array:
    """Those of a histogram, or else those of counts."""
    variances = given.variances() if _is_histogram(given) else contents
    if variances is None or variances is contents:
        if contents.min() < 0:
            raise InputError(
                f"bin {contents.argmin()} of {what} is negative; give a histogram that keeps its variances"
            )
        if variances is None and (contents != np.rint(contents)).any():
            raise InputError(f"{what} is a weighted histogram that has lost its variances; use the Weight storage")
        return contents
    return bin_contents(variances, f"the variances of {what}")


def _both_contents(data: Any, reference: Any, what: str) -> tuple[Array, Array]:
    contents = bin_contents(data, "the data")
    axes = data.axes if _is_histogram(data) else ()
    edges = [np.asarray(axis.edges() if callable(axis.edges) else axis.edges, dtype=float) for axis in axes]
    if not _is_histogram(reference) and as_floats(reference, what).ndim == 0:
        reference = np.full(len(contents), reference)
    return contents, bin_contents(reference, what, len(contents), edges)


def _refuse_empty(total: float, what: str) -> None:
    if not total > 0:
        raise InputError(f"{what} is empty, or its weights do not add up to a positive number")


def compare_with_prediction(
    data: Any, expected: Any, errors: Any = None, covariance: Any = None, fitted: int = 0, normalize: bool = False
) -> Comparison:
    contents, predicted = _both_contents(data, expected, "the prediction")
    if not isinstance(fitted, Integral) or not 0 <= fitted < len(contents):
        raise InputError(f"fitted must be a number of parameters, below that of the values, not {fitted!r}")
    if errors is not None or covariance is not None:
        if normalize or (errors is not None and covariance is not None):
            raise InputError("give only one of errors=, covariance= and normalize=")
        if covariance is not None:
            return measurements.with_covariance(contents - predicted, covariance, fitted)
        return measurements.with_errors(contents - predicted, _both_contents(data, errors, "the errors")[1], fitted)
    if fitted:
        raise InputError("fitted= needs errors= or covariance=; for counts give the model, so that toys repeat the fit")
    _refuse_empty(predicted.sum(), "the prediction")
    if normalize:
        _refuse_empty(contents.sum(), "the histogram of the data")
    variances = _variances(data, contents, "the data")
    simulated = expected.variances() if _is_histogram(expected) else None
    if simulated is not None and np.any(simulated):
        return against_each_other(contents, variances, predicted, np.ravel(simulated), normalize)
    return against_prediction(contents, variances, predicted, normalize)


def _sample(values: Any, weights: Any, what: str) -> tuple[Array, Array]:
    """The events that have a weight, in ascending order, and their weights."""
    events = as_floats(values, what)
    if events.ndim != 1:
        raise InputError(f"{what} must be a flat array of events, not one of shape {events.shape}")
    weights = np.ones(len(events)) if weights is None else as_floats(weights, f"the weights of {what}")
    if weights.shape != events.shape:
        raise InputError(f"{what} has {len(events)} events, but {weights.size} weights")
    _refuse_empty(weights.sum(), what)
    if np.ptp(weights) == 0:
        return np.sort(events), weights
    order = np.flatnonzero(weights)[np.argsort(events[weights != 0])]
    return events[order], weights[order]


def compare_with_cdf(data: Any, cdf: Any, weights: Any = None) -> Comparison:
    function: Callable[[Array], Array] = getattr(cdf, "cdf", cdf)
    if not callable(function) or hasattr(cdf, "pmf"):
        raise InputError("cdf must be the cumulative function of a continuous law; for counts give expected=")

    def levels(x: Array) -> Array:
        found = as_floats(function(x), "the values of cdf")
        if found.shape != x.shape or found.min() < 0 or found.max() > 1 or (np.diff(found) < -1e-12).any():
            raise InputError("cdf must turn an array into probabilities that rise from 0 to 1; is it a density?")
        return found

    if _is_histogram(data):
        if len(data.axes) != 1 or weights is not None:
            raise InputError("a histogram that is compared with a cdf must have one axis, and takes no weights=")
        edges = data.axes[0].edges
        probabilities = np.diff(levels(np.asarray(edges() if callable(edges) else edges, dtype=float)))
        return compare_with_prediction(data, np.maximum(probabilities, 0), normalize=True)
    events, weights = _sample(data, weights, "the sample")
    return Events(levels(events)[None], weights[None] if np.ptp(weights) else None)


def compare_with_other(
    data: Any, other: Any, weights: Any = None, other_weights: Any = None, normalize: bool = True
) -> Comparison:
    if _is_histogram(data) != _is_histogram(other):
        raise InputError("other= compares two histograms or two arrays of events; for predicted counts give expected=")
    if not _is_histogram(data):
        if not normalize:
            raise InputError("two samples are compared by shape; fill histograms to compare their sizes too")
        first, second = _sample(data, weights, "the first sample"), _sample(other, other_weights, "the second sample")
        values, weights = (np.concatenate(pair)[None] for pair in zip(first, second, strict=True))
        return TwoSamples(values, weights, len(first[0]))
    if weights is not None or other_weights is not None:
        raise InputError("histograms carry their own weights")
    one, two = _both_contents(data, other, "the second histogram")
    _refuse_empty(one.sum(), "the first histogram")
    _refuse_empty(two.sum(), "the second histogram")
    variances = _variances(data, one, "the first histogram"), _variances(other, two, "the second histogram")
    if not variances[1].any():
        return against_prediction(one, variances[0], two, normalize)
    return against_each_other(one, variances[0], two, variances[1], normalize)
