"""-ln L of each kind of measurement with its derivatives, in plain scalar code that numba can also compile."""

import numpy as np

KNOWN, GAUSSIAN, POISSON, BINOMIAL, RATIO, LOG_NORMAL, STUDENT_T = range(7)
NEARLY_ZERO = 1e-13  # stands in for a best efficiency or a denominator of zero, where the best mu is infinite


def penalty(law: tuple[float, float, float], theta: float, y: float) -> tuple[float, float, float]:
    """-ln L above its minimum, and its first two derivatives in theta. `law` is a kind and its two settings."""
    kind, setting, dof = law
    if kind == GAUSSIAN:
        return 0.5 * ((theta - y) / setting) ** 2, (theta - y) / setting**2, 1 / setting**2
    if kind == STUDENT_T:
        width, shift = dof * setting**2, theta - y
        weight = (dof + 1) / (width + shift**2)
        value = 0.5 * (dof + 1) * np.log1p(shift**2 / width)
        return value, weight * shift, weight * (2 * width / (width + shift**2) - 1)
    if kind == KNOWN:
        return 0.0, 0.0, 0.0
    if theta < 0 or (theta == 0 and y > 0):
        return np.inf, -np.inf, np.inf
    if kind == LOG_NORMAL:
        shift = np.log(theta / y)
        return 0.5 * (shift / setting) ** 2, shift / (theta * setting**2), (1 - shift) / (theta * setting) ** 2

    def deviance(count: float, mean: float) -> float:
        if count <= 0:
            return mean
        ratio = mean / count
        return count * (ratio - 1 - np.log(ratio))  # the rounding of the ratio cancels, however large the count

    slope, curvature = (-y / theta, y / theta**2) if y > 0 else (0.0, 0.0)
    if kind == POISSON:
        return deviance(y, setting * theta), slope + setting, curvature
    failed = setting - y
    if kind == RATIO:
        share = setting / (1 + theta)
        return deviance(y, share * theta) + deviance(failed, share), slope + share, curvature - share / (1 + theta)
    if theta > 1 or (theta == 1 and failed > 0):
        return np.inf, np.inf, np.inf
    if failed > 0:
        slope, curvature = slope + failed / (1 - theta), curvature + failed / (1 - theta) ** 2
    return deviance(y, setting * theta) + deviance(failed, setting * (1 - theta)), slope, curvature
