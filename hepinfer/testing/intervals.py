"""Checks for interval methods and ordering rules: coverage, nesting in the confidence level, and determinism."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.testing.expect import as_on_a_worker, expect

LEVELS = (0.68, 0.9)


def _usual_cases() -> list[tuple[hi.Model, Array]]:
    return [
        (hi.binomial(1, 4), np.linspace(0.01, 0.99, 25)),
        (hi.counting(2, background=0.7), np.linspace(0, 1.5, 7)),
        (hi.gaussian(0.8, 1, lower=0), np.array([0.3, 2.0])),
    ]


def _check_on(method: Any, model: hi.Model, values: Array, slack: float, nested: bool, options: dict[str, Any]) -> None:
    narrow, wide = (hi.interval(model, method, cl, **options) for cl in LEVELS)
    again = hi.interval(model, as_on_a_worker("interval method", method), LEVELS[1], **options)
    same = np.array_equal(np.array([wide.lower, wide.upper]), np.array([again.lower, again.upper]), equal_nan=True)
    expect(same, f"two runs on {model!r} gave different intervals:\n{wide}\n{again}")
    margin = 1e-6 + 3 * max(*(narrow.mc_error or (0, 0)), *(wide.mc_error or (0, 0)))
    inside = narrow.empty or (wide.lower <= narrow.lower + margin and narrow.upper <= wide.upper + margin)
    expect(inside or not nested, f"on {model!r} the intervals are not nested:\n{narrow}\n{wide}")
    study = hi.coverage(model, method, values, LEVELS[1], options=options)
    worst = int(np.argmin(study.coverage + 4 * study.error))
    expect(
        study.coverage[worst] + 4 * study.error[worst] >= LEVELS[1] - slack - 1e-7,
        f"on {model!r} the coverage at {values[worst]:g} is {study.coverage[worst]:.4f}, below {LEVELS[1]}",
    )


def check_interval_method(
    method: Any,
    cases: Sequence[tuple[hi.Model, Any]] | None = None,
    *,
    slack: float = 0.0,
    nested: bool = True,
    **options: Any,
) -> None:
    """Check a method on `cases`, each a model and true values; by default a fraction, a count and a Gaussian.

    Models that the method refuses with UnsupportedError are passed over. `slack` is the undercoverage to allow an
    approximate method, and `options` go to the method.
    """
    cases, refusals = cases or _usual_cases(), []
    for model, values in cases:
        try:
            _check_on(method, model, np.ravel(values), slack, nested, options)
        except hi.UnsupportedError as error:
            refusals.append(str(error))
    expect(len(refusals) < len(cases), f"the method refused every model; give it cases= ({'; '.join(refusals)})")


def check_ordering_rule(rule: Any, *, nested: bool = True, **options: Any) -> None:
    """Check a rule, with its `options`, in exact constructions, and with toys of a model with a nuisance parameter."""
    rule = as_on_a_worker("ordering rule", rule)
    for value in (0.2, 1.5, 4.0):
        first, second = (hi.belt(hi.counting(n, background=0.7), 0.9, rule, [value], **options) for n in (0, 3))
        same = (first.lowest, first.highest) == (second.lowest, second.highest)
        expect(same, f"at {value:g} the accepted set changes with the observed data, or from run to run")
        expect(first.probability[0] >= 0.9 - 1e-9, f"at {value:g} the accepted set holds {first.probability[0]:.4f}")
    check_interval_method("neyman", _usual_cases()[::2], nested=nested, ordering=rule, **options)
    model = hi.counting(6, background=2, background_error=0.5)
    runs = [hi.Construction(model, 0.9, rule, toys=500, workers=workers, **options).p_value(2.0) for workers in (1, 2)]
    expect(runs[0] == runs[1], f"with toys, one and two workers gave the p-values {runs[0]:g} and {runs[1]:g}")
