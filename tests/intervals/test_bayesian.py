import numpy as np
import pytest
from scipy import optimize, stats

import hepinfer as hi

M = hi.measured


def ends(found):
    return [found.lower, found.upper]


@pytest.mark.parametrize("side", ["upper", "lower", "central", "shortest"])
@pytest.mark.parametrize(
    ("model", "prior"),
    [
        (hi.counting(4, 1e-5, 2), "jeffreys"),
        (hi.counting(0), -0.5),
        (hi.counting(10**6, 3), "flat"),
        (hi.binomial(3, 10), "jeffreys"),
        (hi.binomial(10, 10), "flat"),
        (hi.gaussian(-1, 2, lower=0), "flat"),
        (hi.gaussian(1e9, 2e3), "flat"),
    ],
)
def test_quadrature_equals_the_closed_forms(model, prior, side):
    closed = hi.interval(model, "bayesian", 0.9, prior=prior, side=side)
    assert closed.calculator == "exact"
    assert ends(hi.posterior(model, 0.9, prior=prior, side=side)) == pytest.approx(ends(closed), rel=1e-6)


def test_a_scipy_prior():
    found = hi.interval(hi.counting(5), "bayesian", 0.9, prior=stats.gamma(3, scale=0.5), side="central")
    assert ends(found) == pytest.approx(stats.gamma.interval(0.9, 8, scale=1 / 3), rel=1e-8)


def test_a_narrow_prior_far_from_the_likelihood():
    found = hi.posterior(hi.counting(5), 0.9, prior=stats.gamma(1e6, scale=1e-4), side="central")
    assert ends(found) == pytest.approx(stats.gamma.interval(0.9, 1e6 + 5, scale=1 / 10_001), rel=1e-8)


def test_a_prior_with_a_step():
    found = hi.interval(hi.counting(5), "bayesian", 0.9, prior=lambda mu: 1.0 * (mu < 7))
    assert found.upper == pytest.approx(stats.gamma.ppf(0.9 * stats.gamma.cdf(7, 6), 6), rel=1e-6)


def test_two_modes_give_a_hole():
    found = hi.posterior(hi.gaussian(0), 0.9, prior=lambda mu: mu**2, side="shortest")
    ((low, high),) = found.holes
    assert (low, found.lower) == pytest.approx((-high, -found.upper))
    assert np.diff(stats.maxwell.cdf([high, found.upper])) == pytest.approx(0.9)
    assert stats.maxwell.pdf(high) == pytest.approx(stats.maxwell.pdf(found.upper))


@pytest.mark.parametrize(("n", "b", "kappa"), [(4, 2, 1.5), (400, 200, 1.2)])  # the second correlates them strongly
def test_two_nuisance_parameters_against_a_direct_sum(n, b, kappa):
    z, e = np.linspace(-7, 7, 141), np.linspace(0, 1, 1001)[1:, None]
    weights = stats.norm.pdf(z) * stats.beta.pdf(e, 9, 3) / e

    def beyond(mu):  # the integral of the Poisson term from mu to infinity
        return (weights * stats.poisson.cdf(n, mu * e + b * kappa**z)).sum()

    found = hi.interval(hi.counting(n, 1, M.LogNormal(b, kappa=kappa), M.Binomial(8, 10)), "bayesian", 0.95)
    assert found.calculator == "quadrature"
    assert beyond(found.upper) / beyond(0) == pytest.approx(0.05, rel=1e-4)


def test_mcmc_agrees_with_quadrature():
    model, prior = hi.on_off(8, 15, 5), {"mu": 0.5, "background": stats.expon(scale=3)}
    sampled = hi.interval(model, "bayesian", 0.8, prior=prior, side="central", calculator="mcmc", draws=2400)
    exact = hi.interval(model, "bayesian", 0.8, prior=prior, side="central")
    assert np.all(np.abs(np.subtract(ends(sampled), ends(exact))) < 4 * np.array(sampled.mc_error))
    assert sampled.rhat < 1.01
    assert sampled.ess > 400


def test_poor_chains_are_refused():
    with pytest.raises(hi.FitError, match="not reliable; raise draws"):
        hi.posterior(hi.gaussian(0), calculator="mcmc", draws=100)


def test_an_endless_tail_is_refused_where_it_matters():
    with pytest.raises(hi.InputError, match="levels off"):
        hi.posterior(hi.counting(3, efficiency_error=0.4), calculator="mcmc")
    faint = hi.counting(3, efficiency_error=0.2)
    assert hi.posterior(faint).upper == pytest.approx(hi.posterior(faint, bounds={"mu": (0, 1e6)}).upper, rel=1e-3)
    with pytest.raises(hi.InputError, match="falls too slowly"):
        hi.posterior(faint, 0.99999)


@pytest.mark.parametrize(
    ("model", "prior", "message"),
    [
        (hi.counting(0), -1, "diverges near 0"),
        (hi.counting(3, efficiency_error=0.4), "flat", "falls too slowly"),
        (hi.ratio(5, 0), "flat", "falls too slowly"),
        (hi.gaussian(0), 1, "lower bound"),
        (hi.counting(3), lambda mu: 3 - mu, "negative"),
        (hi.counting(3), "jefreys", "did you mean 'jeffreys'"),
    ],
)
def test_improper_posteriors_and_bad_priors_are_refused(model, prior, message):
    with pytest.raises(hi.InputError, match=message):
        hi.interval(model, "bayesian", prior=prior)


def test_a_deep_deficit():
    def tail(s):
        return np.exp(np.logaddexp.reduce(stats.poisson.logpmf(np.arange(901), 3000 + s)) + 1020)

    expected = optimize.brentq(lambda s: tail(s) / tail(0) - 0.05, 0, 50)
    assert hi.interval(hi.counting(900, background=3000), "bayesian").upper == pytest.approx(expected, rel=1e-7)


def test_sbottom(public):
    folder = public / "histfactory-json"
    model = hi.load(
        folder / "sbottom_regionA_bkgonly.json.gz", patch=folder / "sbottom_regionA_patch_1300_205_60.json.gz"
    )
    found = hi.interval(model, "bayesian", 0.95, draws=2400)
    assert found.calculator == "mcmc"
    assert found.upper == pytest.approx(hi.limit(model, calculator="asymptotic").upper, rel=0.2)
