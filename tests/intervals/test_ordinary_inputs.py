"""Rules with options or a value for each outcome, and inputs that need more toys or draws than usual."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import hepinfer as hi
from builders import one_channel
from hepinfer.inference.bayes import posterior


def giunti(outcomes, background):
    """The likelihood ratio with the posterior mean in place of the best fit."""
    n = outcomes.data[:, 0]
    mean = n + 1 - background * stats.poisson.cdf(n - 1, background) / stats.poisson.cdf(n, background)
    return outcomes.log_likelihood - outcomes.log_likelihood_at(mean)


def test_rule_with_an_option_and_a_value_for_each_outcome():
    model = hi.counting(0, background=3)
    assert hi.interval(model, "neyman", 0.9, ordering=giunti, background=3).upper == pytest.approx(1.82, abs=0.01)
    assert hi.belt(model, 0.9, giunti, [1.0], background=3).probability[0] >= 0.9
    with pytest.raises(hi.InputError, match="did you mean 'background'"):
        hi.interval(model, "neyman", ordering=giunti, backgrund=3)
    with pytest.raises(hi.InputError, match=r"missing .* 'background'"):
        hi.interval(model, "neyman", ordering=giunti)
    with pytest.raises(hi.InputError, match="one for each of the"):
        hi.interval(model, "neyman", ordering=lambda outcomes: outcomes.log_likelihood_at([1, 2]))


@pytest.mark.parametrize("calculator", ["exact", "toys"])
def test_likelihood_at_each_estimate_is_the_best(calculator):
    outcomes = hi.Construction(hi.on_off(4, 3), 0.9, calculator=calculator, toys=200).outcomes(2.0)
    assert outcomes.log_likelihood_at(outcomes.estimate) == pytest.approx(outcomes.best_log_likelihood)
    same = np.full(len(outcomes), 1.5)
    assert outcomes.nominal_log_likelihood_at(same) == pytest.approx(outcomes.nominal_log_likelihood_at(1.5))


def test_hybrid_cls_of_a_deficit():
    def tail(mu):
        return integrate.quad(lambda b: stats.poisson.cdf(4, mu + b) * stats.norm.pdf(b, 10), 4, 16)[0]

    model = one_channel(1, 10, 4, hi.StatError("b", [1]))
    found = hi.interval(model, "cousins-highland", 0.95, cls=True)
    wanted = optimize.brentq(lambda mu: tail(mu) / tail(0) - 0.05, 0, 10)
    assert found.upper == pytest.approx(wanted, abs=4 * found.mc_error[1]) and found.mc_error[1] < 0.5


def test_posterior_of_a_box():
    box = hi.custom(lambda data, mu=1.0: 0.0 if np.all(abs(data - mu) <= 0.5) else np.inf, [0.6, 1.4])
    found = hi.interval(box, "bayesian", 0.9)
    assert (found.lower, found.upper) == pytest.approx((0.91, 1.09), abs=1e-5)


def test_chains_run_again_with_more_draws(monkeypatch):
    monkeypatch.setattr(posterior, "DRAWS", 600)
    found = hi.posterior(hi.gaussian(0), calculator="mcmc")
    assert found.ess >= 400 and found.upper == pytest.approx(1.96, abs=4 * found.mc_error[1])


def test_a_hole_does_not_cover():
    def holed(model, cl):
        return hi.Interval(lower=0, upper=9, holes=((1, 2),))

    assert hi.coverage(one_channel([1, 1], [1, 1], [0, 0]), holed, [0.5, 1.5]).coverage == pytest.approx([1, 0])
