"""The covariance of the unfolded values from each source of error. Matrices cover the problem's columns."""

from collections.abc import Sequence

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import HepinferError
from hepinfer.toys.streams import stream
from hepinfer.unfolding.job import Job
from hepinfer.unfolding.noise import Noise
from hepinfer.unfolding.problem import Sensitivity
from hepinfer.unfolding.response import Response
from hepinfer.unfolding.simulation import Events

Terms = Sequence[tuple[Array, Array]]


def fakes_pull(job: Job, by_background: Array) -> Array:
    """The change of the values for each further event of signal in the data, through the scale of the fakes."""
    response = job.response
    return by_background @ response.fakes * ((job.fakes_scale(response) > 0) / response.measured.sum())


def background_covariance(job: Job, by_background: Array) -> Array | None:
    variances = [part.variances for part in job.response.backgrounds.values() if part.variances is not None]
    if not variances:
        return None
    return Noise(np.sum(variances, axis=0)).propagate(by_background - fakes_pull(job, by_background)[:, None])


def _cell_covariance(variances: Array, forward: Terms, backward: Terms) -> Array:
    """Σ variances[i, j] d dᵀ over independent cells, where d = Σ P[:, i] x[j] + Σ Q[:, j] y[i]."""
    half = np.zeros((len(forward[0][0]),) * 2)
    for terms, spread in ((forward, variances), (backward, variances.T)):
        for matrix, vector in terms:
            mixed = sum(other * (spread @ (vector * weights) / 2) for other, weights in terms)
            if terms is forward:
                for other, weights in backward:
                    mixed += (other * vector) @ variances.T * weights
            half += matrix @ mixed.T
    return half + half.T


def response_covariance(job: Job, variances: Events, sensitivity: Sensitivity, independent: bool) -> Array:
    """From the finite simulation. A migration also adds to its true bin, unless the cells are `independent`."""
    problem = job.problem
    cells, misses = variances.migrations[:, job.live], variances.misses[job.live]
    if job.fakes_bin:
        cells, misses = np.column_stack([cells, variances.fakes * (not independent)]), np.append(misses, 0.0)
    forward = [(matrix, vector / problem.prior) for matrix, vector in sensitivity.forward]
    backward = [(matrix / problem.prior, vector) for matrix, vector in sensitivity.backward]
    if independent:
        return _cell_covariance(cells, forward, backward)

    by_miss = np.zeros((len(problem.prior),) * 2) if sensitivity.prior is None else sensitivity.prior.copy()
    for matrix, vector in forward:
        by_miss -= matrix @ problem.matrix * vector
    for matrix, vector in backward:
        by_miss -= matrix * (vector @ problem.matrix)
    scale = job.fakes_scale(job.response)
    by_measured = -scale * fakes_pull(job, sensitivity.background)[:, None]  # any measured event lowers the scale
    covariance = _cell_covariance(cells, forward, [*backward, (by_miss + by_measured, np.ones(len(cells)))])
    covariance += Noise(misses).propagate(by_miss)
    if scale and variances.fakes.any():
        covariance += Noise(variances.fakes).propagate(scale * sensitivity.background + by_measured)
    return covariance


def response_covariance_from_toys(job: Job, response: Response, toys: int, seed: int) -> Array:
    """For algorithms that give no sensitivity. It covers all true bins."""
    rng, exact = stream(seed, "response"), {name: part.values for name, part in response.backgrounds.items()}
    response = response.with_background(exact)
    return np.atleast_2d(np.cov([job.values(response=response.fluctuated(rng)) for _ in range(toys)], rowvar=False))


def systematic_shifts(job: Job, values: Array) -> dict[str, Array]:
    """For each systematic, a row for each variation: the change of all true bins when it is used to unfold."""
    shifts = {}
    for name, responses in job.variations.items():
        try:
            shifts[name] = np.array([job.values(response=each, variations={}) - values for each in responses])
        except HepinferError as error:
            raise type(error)(f"with the systematic {name!r}: {error}") from None
    return shifts
