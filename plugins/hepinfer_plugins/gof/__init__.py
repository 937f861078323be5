"""The built-in goodness-of-fit tests."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_gof_tests() -> dict[str, Any]:
    from hepinfer_plugins.gof import binned, cumulative

    return {
        "saturated": binned.SATURATED,
        "pearson": binned.PEARSON,
        "neyman": binned.NEYMAN,
        "chi2": binned.PEARSON,
        "runs": binned.RUNS,
        "max-likelihood": binned.twice_nll,
        "kolmogorov-smirnov": cumulative.KOLMOGOROV_SMIRNOV,
        "ks": cumulative.KOLMOGOROV_SMIRNOV,
        "anderson-darling": cumulative.ANDERSON_DARLING,
        "ad": cumulative.ANDERSON_DARLING,
        "cramer-von-mises": cumulative.CRAMER_VON_MISES,
        "cvm": cumulative.CRAMER_VON_MISES,
    }
