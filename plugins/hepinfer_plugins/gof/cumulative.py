"""Tests on cumulative distributions. They compare shapes, and ignore the total."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.stats import edf

MANY_EVENTS = 300  # the effective number from which limiting laws are trusted


def _doubt(comparison: hi.Comparison, least: int = MANY_EVENTS) -> str | None:
    if comparison.in_bins:
        return "the data are binned or have equal values"
    return "there are few events" if np.min(comparison.steps.size) < least else None


def _limit(name: str, log_tail: Callable[..., Array], comparison: hi.Comparison) -> hi.GofLaw:
    return hi.GofLaw(name, log_tail, doubt=_doubt(comparison), sketch=partial(log_tail, rough=True))


def kolmogorov_smirnov(comparison: hi.Comparison) -> Array:
    return edf.kolmogorov_distance(comparison.steps)


def kolmogorov_law(comparison: hi.Comparison) -> hi.GofLaw:
    size = float(np.min(comparison.steps.size))
    if comparison.steps.continuous:
        exact, quick = (
            partial(law, n=max(round(size), 1)) for law in (edf.log_kolmogorov_tail, edf.log_kolmogorov_corrected)
        )
        return hi.GofLaw("Kolmogorov", exact, doubt=_doubt(comparison, 0), sketch=quick)
    return hi.GofLaw("Kolmogorov", lambda x: edf.log_kolmogorov_limit(x * math.sqrt(size)), doubt=_doubt(comparison))


def anderson_darling(comparison: hi.Comparison) -> Array:
    return edf.anderson_darling(comparison.steps)


def anderson_darling_law(comparison: hi.Comparison) -> hi.GofLaw:
    return _limit("Anderson-Darling", edf.log_anderson_darling_limit, comparison)


def cramer_von_mises(comparison: hi.Comparison) -> Array:
    return edf.cramer_von_mises(comparison.steps)


def cramer_von_mises_law(comparison: hi.Comparison) -> hi.GofLaw:
    return _limit("Cramér-von Mises", edf.log_cramer_von_mises_limit, comparison)


KOLMOGOROV_SMIRNOV = hi.GofTest(kolmogorov_smirnov, kolmogorov_law)
ANDERSON_DARLING = hi.GofTest(anderson_darling, anderson_darling_law)
CRAMER_VON_MISES = hi.GofTest(cramer_von_mises, cramer_von_mises_law)
