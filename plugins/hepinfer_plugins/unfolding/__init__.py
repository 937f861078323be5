"""The built-in unfolding algorithms."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_unfolders() -> dict[str, Any]:
    from hepinfer_plugins.unfolding import inversion, iterative, likelihood, regularised, svd

    return {
        "inversion": hi.Unfolder(inversion.inversion, fakes="frozen"),
        "correction-factors": hi.Unfolder(iterative.correction_factors, fakes="frozen"),
        "iterative": hi.Unfolder(iterative.iterative, fakes="bin"),
        "svd": hi.Unfolder(svd.svd, fakes="frozen"),
        "tikhonov": regularised.tikhonov,
        "maxent": regularised.maxent,
        "likelihood": likelihood.likelihood,
    }
