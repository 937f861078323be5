"""Likelihood-ratio statistics. Their asymptotic laws are those of Cowan, Cranmer, Gross and Vitells (2011)."""

import math

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array


@np.errstate(invalid="ignore")  # an outcome without a likelihood gets NaN, and counts as failed
def _profile_ratio(outcomes: hi.Outcomes, value: float) -> Array:
    conditional = outcomes.log_likelihood_at(value)
    return np.maximum(2 * (outcomes.best_log_likelihood - conditional), 0.0)


def t_mu(outcomes: hi.Outcomes) -> Array:
    """Two-sided: -2 ln λ, with the estimate free to be negative."""
    return _profile_ratio(outcomes.unbounded, outcomes.value)


def q0(outcomes: hi.Outcomes) -> Array:
    """For discovery: -2 ln λ(0) for an excess, else 0."""
    ratio = _profile_ratio(outcomes, 0.0)
    return np.where(outcomes.estimate > 0, ratio, 0.0)


def q_tilde(outcomes: hi.Outcomes) -> Array:
    """For limits: -2 ln λ with the estimate held at zero or above, and 0 if it exceeds the tested value."""
    ratio = _profile_ratio(outcomes, outcomes.value)
    return np.where(outcomes.estimate < outcomes.value, ratio, 0.0)


def q_mu(outcomes: hi.Outcomes) -> Array:
    """As q-tilde, with the estimate free to be negative."""
    return q_tilde(outcomes.unbounded)


def tevatron(outcomes: hi.Outcomes) -> Array:
    """The tested value against the background, each with its nuisance parameters profiled."""
    return -2 * (outcomes.log_likelihood - outcomes.log_likelihood_at(0.0))


def lep(outcomes: hi.Outcomes) -> Array:
    """The tested value against the background, at the nominal nuisance parameters."""
    return -2 * (outcomes.nominal_log_likelihood_at(outcomes.value) - outcomes.nominal_log_likelihood_at(0.0))


def root_deviate(q: float, q_asimov: float) -> float:
    return math.sqrt(q)


def linear_deviate(q: float, q_asimov: float) -> float:
    return (q + q_asimov) / (2 * math.sqrt(q_asimov))


def q_tilde_deviate(q: float, q_asimov: float) -> float:
    return root_deviate(q, q_asimov) if q <= q_asimov else linear_deviate(q, q_asimov)
