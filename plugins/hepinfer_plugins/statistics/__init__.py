"""The built-in test statistics."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_test_statistics() -> dict[str, Any]:
    from hepinfer_plugins.statistics import likelihood_ratios as ratios

    return {
        "q0": hi.TestStatistic(ratios.q0, ratios.root_deviate),
        "q-mu": hi.TestStatistic(ratios.q_mu, ratios.root_deviate),
        "q-tilde": hi.TestStatistic(ratios.q_tilde, ratios.q_tilde_deviate),
        "t-mu": hi.TestStatistic(ratios.t_mu, ratios.root_deviate, two_sided=True),
        "tevatron": hi.TestStatistic(ratios.tevatron, ratios.linear_deviate),
        "lep": hi.TestStatistic(ratios.lep),
    }
