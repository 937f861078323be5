"""TMath's special functions, over numpy arrays and with ROOT's values at the edges of their domains."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special as sp

from hepinfer.expressions.rootmath import ROOT_MATH, SQRT_2PI, binomial_cdf_c, gamma_pdf, landau_pdf, poisson_pdf, where


def _gaus(x: Any, mean: Any = 0.0, sigma: Any = 1.0, norm: Any = False) -> Any:
    height = np.exp(-0.5 * np.divide(x - mean, sigma) ** 2) / where(norm, SQRT_2PI * sigma, 1.0)
    return where(sigma == 0, 1e30, height)


def _landau(x: Any, location: Any = 0.0, sigma: Any = 1.0, norm: Any = False) -> Any:
    return landau_pdf(x, sigma, location) * where(norm, 1.0, sigma)


def _relativistic_breit_wigner(x: Any, median: Any = 0.0, gamma: Any = 1.0) -> Any:
    y = median * np.hypot(median, gamma)
    k = 2 * np.sqrt(2) * median * gamma * y / (np.pi * np.sqrt(median**2 + y))
    return k / ((x**2 - median**2) ** 2 + (median * gamma) ** 2)


def _voigt(x: Any, sigma: Any, width: Any, accuracy: Any = 4) -> Any:
    """Always to full precision, whatever `accuracy` asks for."""
    return where((sigma < 0) | (width < 0) | (sigma + width == 0), 0.0, sp.voigt_profile(x, sigma, width / 2))


def _prob(chi2: Any, ndf: Any) -> Any:
    return where((ndf < 1) | (chi2 < 0), 0.0, sp.chdtrc(np.trunc(ndf), chi2))


def _log_normal(x: Any, sigma: Any, theta: Any = 0.0, m: Any = 1.0) -> Any:
    return ROOT_MATH["lognormal_pdf"](x, np.log(m), sigma, theta)


def _laplace_cdf(x: Any, alpha: Any = 0.0, beta: Any = 1.0) -> Any:
    tail = np.exp(-np.abs(x - alpha) / beta) / 2
    return where(x <= alpha, tail, 1 - tail)


# "Gaus" is called as TMath::Gaus. A key with "::" is a full name, such as "ROOT::Math::crystalball_function".
TMATH: dict[str, Callable[..., Any]] = {
    "Gaus": _gaus,
    "Landau": _landau,
    "LandauI": lambda x: ROOT_MATH["landau_cdf"](x),
    "BreitWigner": lambda x, mean=0.0, gamma=1.0: ROOT_MATH["breitwigner_pdf"](x, gamma, mean),
    "BreitWignerRelativistic": _relativistic_breit_wigner,
    "CauchyDist": lambda x, t=0.0, s=1.0: ROOT_MATH["cauchy_pdf"](x, s, t),
    "Voigt": _voigt,
    "Poisson": poisson_pdf,
    "PoissonI": ROOT_MATH["poisson_pdf"],
    "Prob": _prob,
    "ChisquareQuantile": lambda p, ndf: where(ndf > 0, ROOT_MATH["chisquared_quantile"](p, ndf), 0.0),
    "Freq": lambda x: sp.ndtr(x),
    "NormQuantile": lambda p: where((p <= 0) | (p >= 1), 0.0, sp.ndtri(p)),
    "ErfInverse": lambda x: where(np.abs(x) >= 1, 0.0, sp.erfinv(x)),
    "ErfcInverse": lambda x: where((x <= 0) | (x >= 2), 0.0, sp.erfcinv(x)),
    "KolmogorovProb": lambda z: sp.kolmogorov(np.abs(z)),
    "Factorial": lambda n: np.round(sp.gamma(np.maximum(np.trunc(n), 0) + 1)),
    "Binomial": lambda n, k: where((k < 0) | (n < k), np.nan, np.round(sp.binom(np.trunc(n), np.trunc(k)))),
    "BinomialI": lambda p, n, k: binomial_cdf_c(np.trunc(k) - 1, p, n),
    "Student": lambda t, ndf: where(ndf < 1, 0.0, ROOT_MATH["tdistribution_pdf"](t, ndf)),
    "StudentI": lambda t, ndf: sp.stdtr(ndf, t),
    "StudentQuantile": lambda p, ndf, lower_tail=True: where(lower_tail, 1, -1) * sp.stdtrit(ndf, p),
    "Gamma": lambda a, x=None: sp.gamma(a) if x is None else sp.gammainc(a, np.maximum(x, 0)),
    "LnGamma": ROOT_MATH["lgamma"],
    "GammaDist": lambda x, gamma, mu=0.0, beta=1.0: gamma_pdf(x, gamma, beta, mu),
    "Beta": ROOT_MATH["beta"],
    "BetaDist": ROOT_MATH["beta_pdf"],
    "BetaDistI": ROOT_MATH["beta_cdf"],
    "BetaIncomplete": ROOT_MATH["beta_cdf"],
    "FDist": lambda f, n, m: ROOT_MATH["fdistribution_pdf"](f, n, m),
    "FDistI": lambda f, n, m: ROOT_MATH["fdistribution_cdf"](f, n, m),
    "LogNormal": _log_normal,
    "LaplaceDist": lambda x, alpha=0.0, beta=1.0: np.exp(-np.abs(x - alpha) / beta) / (2 * beta),
    "LaplaceDistI": _laplace_cdf,
    "DiLog": lambda x: sp.spence(1 - x + 0j).real,
    "BesselI": ROOT_MATH["cyl_bessel_i"],
    "BesselK": ROOT_MATH["cyl_bessel_k"],
    **{f"Bessel{kind}{order}": getattr(sp, f"{kind.lower()}{order}") for kind in "IJKY" for order in "01"},
    **{f"ROOT::Math::{name}": function for name, function in ROOT_MATH.items()},
}
