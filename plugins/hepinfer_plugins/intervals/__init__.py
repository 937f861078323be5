"""The built-in interval methods."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_interval_methods() -> dict[str, Any]:
    from hepinfer_plugins.intervals import bayesian, closed_forms, constructions, likelihood

    return {
        "profile": likelihood.profile,
        "rolke": likelihood.rolke,
        "cls": likelihood.cls,
        "neyman": constructions.neyman,
        "feldman-cousins": constructions.feldman_cousins,
        "cousins-highland": constructions.cousins_highland,
        "bayesian": bayesian.bayesian,
        "garwood": closed_forms.garwood,
        "sqrt-n": closed_forms.sqrt_n,
        "clopper-pearson": closed_forms.clopper_pearson,
        "mid-p": closed_forms.mid_p,
        "wilson": closed_forms.wilson,
        "agresti-coull": closed_forms.agresti_coull,
        "wald": closed_forms.wald,
        "classical": closed_forms.classical,
        "shifted": closed_forms.shifted,
        "power-constrained": closed_forms.power_constrained,
        "flip-flop": closed_forms.flip_flop,
    }
