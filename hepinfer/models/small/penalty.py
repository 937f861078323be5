"""-ln L of each kind of measurement with its derivatives, in plain scalar code that numba can also compile."""

import numpy as np

KNOWN, GAUSSIAN, POISSON, BINOMIAL, RATIO, LOG_NORMAL, STUDENT_T = range(7)


def penalty(law: tuple[float, float, float], theta: float, y: float) -> tuple[float, float, float]:
    """-ln L up to a constant, and its first two derivatives in theta. `law` is a kind and its two settings."""
    kind, setting, dof = law
    if kind == GAUSSIAN:
        return 0.5 * ((theta - y) / setting) ** 2, (theta - y) / setting**2, 1 / setting**2
    if kind == STUDENT_T:
        width, shift = dof * setting**2, theta - y
        weight = (dof + 1) / (width + shift**2)
        return (
            0.5 * (dof + 1) * np.log1p(shift**2 / width),
            weight * shift,
            weight * (2 * width / (width + shift**2) - 1),
        )
    if kind == KNOWN:
        return 0.0, 0.0, 0.0
    if theta <= 0 and y > 0:
        return np.inf, -np.inf, np.inf
    if kind == LOG_NORMAL:
        shift = np.log(theta / y)
        return 0.5 * (shift / setting) ** 2, shift / (theta * setting**2), (1 - shift) / (theta * setting) ** 2
    value, slope, curvature = (-y * np.log(theta / y), -y / theta, y / theta**2) if y > 0 else (0.0, 0.0, 0.0)
    if kind == POISSON:
        return value + setting * theta - y, slope + setting, curvature
    if kind == RATIO:
        return value + setting * np.log1p(theta), slope + setting / (1 + theta), curvature - setting / (1 + theta) ** 2
    failed = setting - y
    if failed <= 0:
        return value, slope, curvature
    if theta >= 1:
        return np.inf, np.inf, np.inf
    return value - failed * np.log1p(-theta), slope + failed / (1 - theta), curvature + failed / (1 - theta) ** 2
