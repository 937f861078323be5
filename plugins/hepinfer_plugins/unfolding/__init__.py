"""The built-in unfolding algorithms."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_unfolders() -> dict[str, Any]:
    from hepinfer_plugins.unfolding import inversion, iterative, likelihood, regularised, svd

    return {
        "inversion": inversion.inversion,
        "correction-factors": iterative.correction_factors,
        "iterative": hi.Unfolder(iterative.iterative, fakes="bin"),
        "svd": svd.svd,
        "tikhonov": regularised.tikhonov,
        "maxent": regularised.maxent,
        "likelihood": likelihood.likelihood,
    }
