"""How an interval shares its error rate between its two ends."""

import math

from hepinfer.errors import InputError, check_level, unknown

ONE_SIGMA = math.erf(math.sqrt(0.5))
SIDES = ("central", "upper", "lower")


def tails(cl: float, side: str) -> tuple[float, float]:
    """The probabilities of missing the true value at the lower end and at the upper end."""
    alpha = 1 - check_level(cl)
    if side not in SIDES:
        raise InputError(unknown("side", side, SIDES))
    return {"central": (alpha / 2, alpha / 2), "upper": (0.0, alpha), "lower": (alpha, 0.0)}[side]


def credible_side(side: str | None, lower: float, upper: float) -> str:
    """The kind of credible interval: by default an upper limit for a parameter that is bounded like a signal."""
    if side is None:
        return "upper" if math.isfinite(lower) and (math.isinf(upper) or (lower == 0 and upper != 1)) else "central"
    if side not in (*SIDES, "shortest", "hpd"):
        raise InputError(unknown("side", side, (*SIDES, "shortest")))
    return "shortest" if side == "hpd" else side
