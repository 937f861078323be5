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
from hepinfer.stats.plottable import are_whole, axis_edges, is_histogram, own_variances, refuse_lost_variances

MOST_EVENTS = 1e15  # predicted in all; floats count no further


def _variances(given: Any, contents: Array, what: str) -> Array:
    """Those of a histogram, or else those of counts."""
    if is_histogram(given) and given.variances() is not None:
        return bin_contents(given.variances(), f"the variances of {what}")
    if contents.min() < 0:
        raise InputError(f"bin {contents.argmin()} of {what} is negative; give a histogram that keeps its variances")
    if not are_whole(contents):
        refuse_lost_variances(given, what)
        if contents.sum() <= 1 + 1e-6:
            raise InputError(f"{what} are shares and no counts; give the counts, or their errors=")
    return contents


def _both_contents(data: Any, reference: Any, what: str) -> tuple[Array, Array]:
    contents = bin_contents(data, "the data")
    edges = [axis_edges(axis) for axis in data.axes] if is_histogram(data) else []
    one, two = (
        np.squeeze(each.values() if is_histogram(each) else as_floats(each, what)).shape for each in (data, reference)
    )
    if len(one) > 1 and len(two) > 1 and one != two:
        raise InputError(f"the data have the shape {one}, but {what} {two}")
    if not is_histogram(reference) and np.ndim(reference) == 0:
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
            matrix = covariance.values() if is_histogram(covariance) else covariance
            return measurements.with_covariance(contents - predicted, matrix, fitted)
        return measurements.with_errors(contents - predicted, _both_contents(data, errors, "the errors")[1], fitted)
    if fitted:
        raise InputError("fitted= needs errors= or covariance=; for counts give the model, so that toys repeat the fit")
    _refuse_empty(predicted.sum(), "the prediction")
    if normalize:
        _refuse_empty(contents.sum(), "the histogram of the data")
    elif predicted.sum() > MOST_EVENTS:
        raise InputError(f"counts may add up to {MOST_EVENTS:g}; give larger values with their errors=")
    variances, simulated = _variances(data, contents, "the data"), own_variances(expected)
    if simulated is not None and np.any(simulated):
        return against_each_other(contents, variances, predicted, np.ravel(simulated), normalize)
    return against_prediction(contents, variances, predicted, normalize)


def _sample(values: Any, weights: Any, what: str) -> tuple[Array, Array | None]:
    """The events that have a weight, in ascending order, and their weights if those differ."""
    events = as_floats(values, what)
    events = events[:, 0] if events.shape[1:] == (1,) else events
    if events.ndim != 1:
        raise InputError(f"{what} must be a flat array of events, not one of shape {events.shape}")
    if weights is None:
        _refuse_empty(len(events), what)
        events.sort()
        return events, None
    weights = as_floats(weights, f"the weights of {what}")
    if weights.shape != events.shape:
        raise InputError(f"{what} has {len(events)} events, but {weights.size} weights")
    _refuse_empty(weights.sum(), what)
    if np.ptp(weights) == 0:
        return np.sort(events), None
    order = np.flatnonzero(weights)[np.argsort(events[weights != 0])]
    return events[order], weights[order]


def _is_discrete(law: Any) -> bool:
    """scipy's newer distributions all have both a pmf and a pdf."""
    return hasattr(law, "pmf") and (not hasattr(law, "pdf") or law.pmf(law.median()) > 0)


def compare_with_cdf(data: Any, cdf: Any, weights: Any = None) -> Comparison:
    function: Callable[[Array], Array] = getattr(cdf, "cdf", cdf)
    if not callable(function) or _is_discrete(cdf):
        raise InputError("cdf must be the cumulative function of a continuous law; for counts give expected=")

    def levels(x: Array) -> Array:
        try:
            found = as_floats(function(x), "the values of cdf")
        except TypeError as error:
            raise InputError(f"cdf must take an array and nothing else ({error})") from error
        if found.shape != x.shape or found.min() < 0 or found.max() > 1 or (np.diff(found) < -1e-12).any():
            raise InputError("cdf must turn an array into probabilities that rise from 0 to 1; is it a density?")
        return found

    if is_histogram(data):
        if len(data.axes) != 1 or weights is not None:
            raise InputError("a histogram that is compared with a cdf must have one axis, and takes no weights=")
        probabilities = np.diff(levels(axis_edges(data.axes[0])))
        return compare_with_prediction(data, np.maximum(probabilities, 0), normalize=True)
    events, weights = _sample(data, weights, "the sample")
    return Events(levels(events)[None], None if weights is None else weights[None])


def compare_with_other(
    data: Any, other: Any, weights: Any = None, other_weights: Any = None, normalize: bool = True
) -> Comparison:
    if is_histogram(data) != is_histogram(other):
        raise InputError("other= compares two histograms or two arrays of events; for predicted counts give expected=")
    if not is_histogram(data):
        if not normalize:
            raise InputError("two samples are compared by shape; fill histograms to compare their sizes too")
        first, second = _sample(data, weights, "the first sample"), _sample(other, other_weights, "the second sample")
        weights = None
        if first[1] is not None or second[1] is not None:
            weights = np.concatenate([np.ones(len(x)) if w is None else w for x, w in (first, second)])[None]
        return TwoSamples(np.concatenate([first[0], second[0]])[None], weights, len(first[0]))
    if weights is not None or other_weights is not None:
        raise InputError("histograms carry their own weights")
    one, two = _both_contents(data, other, "the second histogram")
    _refuse_empty(one.sum(), "the first histogram")
    _refuse_empty(two.sum(), "the second histogram")
    variances = _variances(data, one, "the first histogram"), _variances(other, two, "the second histogram")
    if not variances[1].any():
        return against_prediction(one, variances[0], two, normalize)
    return against_each_other(one, variances[0], two, variances[1], normalize)
