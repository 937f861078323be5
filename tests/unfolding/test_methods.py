"""Properties of the algorithms, of the criteria and of the hook."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import hepinfer as hi

FIXED = {
    "inversion": {},
    "correction-factors": {},
    "iterative": {"iterations": 4},
    "svd": {"k": 4},
    "tikhonov": {"alpha": 1e4},
    "maxent": {"alpha": 1e-2},
}


@pytest.mark.parametrize("method", FIXED)
def test_subtracted_data_with_negative_bins(smeared, method):
    case = smeared(events=2000)
    data, variances = np.append(case.data[:-1], -4.0), case.data + 900
    result = hi.unfold(
        data, case.response, method, variances=variances, **{"iterative": {"iterations": 2}}.get(method, FIXED[method])
    )
    assert np.isfinite(result.values).all()
    assert (result.errors > hi.unfold(case.data, case.response, method, **FIXED[method]).errors / 3).sum() >= 7
    if method == "inversion":
        np.testing.assert_allclose(case.response.matrix @ result.values, data)


def test_negative_bins_where_they_cannot_work(smeared):
    case = smeared()
    data = np.append(case.data[:-1], -400.0)
    for method, options, message in (("likelihood", {}, "plain counts"), ("iterative", {"iterations": 9}, "negative")):
        with pytest.raises(hi.UnsupportedError, match=message):
            hi.unfold(data, case.response, method, variances=case.data, **options)


def test_subtracted_data_without_variances_get_values_but_no_errors(smeared):
    case = smeared()
    data = np.append(case.data[:-1], -400.0)
    with pytest.warns(hi.HepinferWarning, match="no variances"):
        result = hi.unfold(data, case.response, "inversion")
    np.testing.assert_allclose(case.response.matrix @ result.values, data)
    assert np.isnan([*result.errors, *result.bias_errors, result.goodness.p]).all()
    assert "unknown" in str(result)


@pytest.mark.parametrize(("method", "options"), [("svd", {"k": 4}), ("inversion", {"weighted": True})])
def test_least_squares_lose_no_events_at_low_counts(smeared, method, options):
    """With the counts as their own variances, the total would be a third too low."""
    case = smeared(6, 60, events=200)
    thrown = np.random.default_rng(6).poisson(case.response.fold(case.truth), (100, 60))
    totals = [hi.unfold(data, case.response, method, **options).values.sum() for data in thrown]
    assert np.mean(totals) == pytest.approx(200, abs=4 * np.std(totals) / 10)


@pytest.mark.parametrize(("method", "options"), [("svd", {"k": 6}), ("inversion", {"weighted": True})])
def test_normalised_data_with_a_singular_covariance(smeared, method, options):
    response = smeared().response
    shares = response.measured / response.measured.sum()
    result = hi.unfold(
        shares, response, method, covariance=(np.diag(shares) - np.outer(shares, shares)) / 1e4, **options
    )
    np.testing.assert_allclose(result.values, response.truth / response.measured.sum(), rtol=1e-6)


def test_likelihood_refuses_bins_that_no_fit_can_separate(smeared):
    case = smeared(20, width=1.0)
    with pytest.raises(hi.UnsupportedError, match="too narrow for the resolution"):
        hi.unfold(case.data, case.response, "likelihood")


def test_data_that_the_simulation_never_reaches_do_not_scale_the_fakes():
    response = hi.Response([[60, 10], [20, 70], [0, 0]], [100, 100], [90, 100, 0], variances="poisson")
    masked, plain = (hi.unfold([180, 200, n], response, "likelihood") for n in (5000, 0))
    np.testing.assert_allclose(masked.values, 200, rtol=1e-5)
    np.testing.assert_allclose(masked.covariance, plain.covariance, rtol=1e-5)


@given(st.integers(0, 10**6), st.sampled_from(["tikhonov", "maxent"]))
def test_sparse_counts_reach_the_constrained_maximum(seed, method):
    rng = np.random.default_rng(seed)
    matrix = 0.8 * np.eye(6) + 0.09 * (np.eye(6, k=1) + np.eye(6, k=-1))
    data = rng.poisson(matrix @ (30 * np.exp(-np.arange(6.0)))) + np.eye(6)[0]
    alpha, counted = 10 ** rng.uniform(-1, 3) / (1 if method == "tikhonov" else 100), data > 0

    def objective(values):
        expected, shares = np.maximum(matrix @ values, 1e-30), np.maximum(values / values.sum(), 1e-30)
        penalty = np.square(np.diff(values, 2)).sum() if method == "tikhonov" else shares @ np.log(shares)
        return expected.sum() - data[counted] @ np.log(expected[counted]) + penalty / alpha

    positive = {"type": "ineq", "fun": lambda x: matrix @ x if method == "tikhonov" else x}
    total = {"type": "eq", "fun": lambda x: (matrix @ x - data).sum()}
    peer = minimize(objective, data + 0.1, constraints=[positive, total], tol=1e-12)
    result = hi.unfold(data, hi.Response.from_probabilities(matrix), method, alpha=alpha)
    assert objective(result.values) < peer.fun + 1e-5 or not peer.success
    assert result.refolded.min() > 0 and result.refolded.sum() == pytest.approx(data.sum())
    assert result.errors.min() > 0.01


@pytest.mark.parametrize("order", [1, 2, 3])
def test_tikhonov_leaves_a_polynomial_density_alone_in_unequal_bins(order):
    edges = [np.array([0, 1, 3, 4, 8, 9.0]), np.array([0, 2, 3, 7, 8.0])]
    x, y = np.meshgrid(*[(each[1:] + each[:-1]) / 2 for each in edges], indexing="ij")
    truth = 100 * (1 + x) ** (order - 1) * (9 - y) ** (order - 1) * np.outer(*map(np.diff, edges))
    response = hi.Response.from_probabilities(0.6 * np.eye(20) + 0.01, true_edges=edges)
    np.testing.assert_allclose(hi.unfold(response.fold(truth), response, alpha=1, order=order).values, truth, rtol=1e-6)


def test_large_problems_give_the_answer_of_small_ones(smeared, monkeypatch):
    case = smeared(320, width=0.05, events=1e5)
    iterated = [hi.unfold(case.data, case.response, name, **FIXED[name]).values for name in ("tikhonov", "maxent")]
    monkeypatch.setattr("hepinfer_plugins.unfolding.penalised.LARGE", 1000)
    direct = [hi.unfold(case.data, case.response, name, **FIXED[name]).values for name in ("tikhonov", "maxent")]
    np.testing.assert_allclose(iterated, direct, rtol=1e-6)


def test_a_criterion_without_a_solution_says_so(smeared):
    case = smeared()
    for criterion in ("delta-ln-l", "chi2-eff", "chi2-bias", "mse", "l-curve", "global-correlation"):
        with pytest.raises(hi.FitError, match=f"'{criterion}' has no solution for alpha from 10 to 20"):
            hi.unfold(case.data, case.response, criterion=criterion, strength_range=(10, 20))


def test_l_curve_and_global_correlation_against_a_fine_grid(smeared):
    case, options = smeared(20), {"likelihood": "chi2", "conserve_total": False}
    matrix, second, logs = case.response.matrix, np.diff(np.eye(20), 2, axis=0), np.linspace(5, 17, 1201)
    variances, rows = case.data + 1, []
    for alpha in np.exp(logs):
        linear = np.linalg.solve(matrix.T / variances @ matrix + 2 * second.T @ second / alpha, matrix.T / variances)
        values, covariance = linear @ case.data, linear * variances @ linear.T
        correlation = np.sqrt(1 - 1 / (covariance.diagonal() * np.linalg.inv(covariance).diagonal())).mean()
        misfit = ((matrix @ values - case.data) ** 2 / variances).sum()
        rows.append((np.log(misfit), np.log(np.square(second @ values).sum()), correlation))
    x, y, correlations = np.array(rows).T
    dx, dy = np.gradient(x), np.gradient(y)
    curvature = (dy * np.gradient(dx) - dx * np.gradient(dy)) / np.hypot(dx, dy) ** 3
    chosen = hi.scan_strength(case.data, case.response, variances=variances, **options).chosen
    assert np.log(chosen["global-correlation"]) == pytest.approx(logs[correlations.argmin()], abs=0.02)
    assert np.log(chosen["l-curve"]) == pytest.approx(logs[curvature.argmax()], abs=0.2)


@pytest.mark.parametrize(("method", "option"), [("iterative", "iterations"), ("svd", "k")])
def test_whole_strengths(smeared, method, option):
    case = smeared(20, events=2e5)
    case.data[8:11] *= [1.04, 1.08, 1.04]
    result = hi.unfold(case.data, case.response, method, criterion="delta-ln-l")
    fewer, same = (hi.unfold(case.data, case.response, method, **{option: result.strength - k}) for k in (1, 0))
    assert fewer.goodness.statistic > 20 >= result.goodness.statistic
    np.testing.assert_allclose(result.covariance, same.covariance, atol=1e-9 * same.covariance.max())


def test_the_default_covers_where_the_smoothest_answer_does_not(smeared):
    case = smeared(10, events=1e5)
    truth = case.truth * (1 + 0.4 * np.exp(-((np.arange(10) - 5) ** 2)))
    methods = {"iterative": {}, "svd": {}, "inversion": {}, "correction-factors": {}}
    study = hi.unfolding_study(case.response, methods, truth, toys=150)
    coverage = {name: trials["given"].coverage.mean() for name, trials in study.trials.items()}
    assert min(coverage["iterative"], coverage["svd"]) > 0.6 and coverage["correction-factors"] < 0.5
    assert coverage["inversion"] == pytest.approx(0.683, abs=0.06)
    np.testing.assert_allclose(study.trials["inversion"]["given"].closure, 0, atol=1e-7)


def test_a_study_repeats_on_any_workers_and_counts_failures(smeared):
    methods = {"svd": {"k": 3}, "hopeless": {"method": "svd", "criterion": "chi2-eff", "strength_range": (1, 2)}}
    response = smeared(variances="poisson").response
    one, two = (hi.unfolding_study(response, methods, toys=30, workers=workers) for workers in (1, 2))
    assert one.to_dict() == two.to_dict()
    assert one.trials["hopeless"]["bump"].failed == 30 and "no solution" in one.notes[0]


def test_a_plugin_that_returns_only_values_gets_all_errors(smeared):
    class Plugin:
        @hi.hookimpl
        def hepinfer_unfolders(self):
            return {"solve": lambda problem: np.linalg.solve(problem.matrix, problem.data - problem.background)}

    case, plugin = smeared(fakes=0.1, variances="poisson"), Plugin()
    hi.register(plugin)
    try:
        result = hi.unfold(case.data, case.response, "solve")
    finally:
        hi.unregister(plugin)
    expected = hi.unfold(case.data, case.response, "inversion", fakes="scaled")
    np.testing.assert_allclose(result.covariances["data"], expected.covariances["data"], rtol=1e-5)
    np.testing.assert_allclose(result.error_parts["response"], expected.error_parts["response"], rtol=4 / np.sqrt(2000))
