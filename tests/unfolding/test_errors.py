"""Propagated errors against finite differences of the whole unfolding, and against toys."""

import tracemalloc

import numpy as np
import pytest

import hepinfer as hi
from hepinfer.io.rootwrite import make_histogram

LINEAR = [("inversion", {}), ("correction-factors", {}), ("tikhonov", {"alpha": 3e4, "likelihood": "chi2"})]
NONLINEAR = [
    ("correction-factors", {"passes": 3}),
    ("iterative", {"iterations": 4}),
    ("svd", {"k": 4}),
    ("tikhonov", {"alpha": 3e4}),
    ("maxent", {"alpha": 1e-3}),
    ("likelihood", {}),
]
VARIANTS = [
    ("iterative", {"iterations": 30}),
    ("iterative", {"iterations": 3, "fakes": "scaled"}),
    ("inversion", {"weighted": True}),
    ("svd", {"k": 3.4}),
    ("svd", {"k": 5.5}),
    ("maxent", {"alpha": 1e-3, "relative": True}),
    ("tikhonov", {"alpha": 1e4, "order": 1, "relative": True}),
    ("tikhonov", {"alpha": 1e4, "order": 3, "conserve_total": False}),
    ("maxent", {"alpha": 1e-3, "likelihood": "chi2", "conserve_total": False}),
]


def numerical_covariance(function, point, variances):
    steps = np.diag(1e-3 * np.sqrt(variances))[variances > 1e-3]
    slopes = np.array([(function(point + step) - function(point - step)) / 2e-3 for step in steps])
    return slopes.T @ slopes


@pytest.mark.parametrize(("method", "options"), LINEAR + NONLINEAR + VARIANTS)
def test_simulation_errors_equal_finite_differences(smeared, method, options):
    rows = 5 if method == "correction-factors" else 7
    case, background = smeared(5, rows, width=1.0, fakes=0.1), np.linspace(400, 100, rows)
    nominal = case.response
    data = case.data + background if method != "likelihood" else nominal.fold(case.truth) + background
    point = np.concatenate([nominal.migrations.ravel(), nominal.misses, nominal.fakes])

    def unfold(events=point, background=background, **errors):
        cells, misses, fakes = np.split(events, [5 * rows, 5 * rows + 5])
        cells = cells.reshape(rows, 5)
        response = hi.Response(cells, cells.sum(0) + misses, cells.sum(1) + fakes, background=background, **errors)
        return hi.unfold(data, response, method, **options)

    parts = unfold(background=make_histogram(np.arange(rows + 1), background), variances="poisson").covariances
    expected = {
        "response": numerical_covariance(lambda events: unfold(events).values, point, point),
        "background": numerical_covariance(lambda moved: unfold(background=moved).values, background, background),
    }
    for name, covariance in expected.items():
        np.testing.assert_allclose(parts[name], covariance, atol=2e-5 * covariance.max(), err_msg=name)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("inversion", {}),
        ("iterative", {"iterations": 5}),
        ("correction-factors", {"passes": 3}),
    ],
)
def test_data_errors_equal_finite_differences(smeared, method, options):
    case = smeared(fakes=0.3, background=np.linspace(400, 100, 8))
    expected = numerical_covariance(
        lambda n: hi.unfold(n, case.response, method, **options).values, case.data, case.data
    )
    found = hi.unfold(case.data, case.response, method, **options).covariance
    np.testing.assert_allclose(found, expected, atol=1e-6 * expected.max())


@pytest.mark.parametrize(("method", "options"), LINEAR + NONLINEAR)
def test_errors_agree_with_toys(smeared, method, options):
    case, toys = smeared(fakes=0.05, background=np.linspace(400, 100, 8)), 2000
    expected = case.response.fold(case.truth)
    thrown = np.random.default_rng(2).poisson(expected, (toys, len(expected)))
    spread = np.std([hi.unfold(data, case.response, method, **options).values for data in thrown], axis=0, ddof=1)
    errors = hi.unfold(expected, case.response, method, **options).errors
    np.testing.assert_allclose(errors, spread, rtol=4 / np.sqrt(2 * toys))


def test_response_errors_agree_with_new_simulations(smeared):
    case, rng = smeared(fakes=0.1, simulated=2e4, variances="poisson"), np.random.default_rng(3)
    options = {"iterations": 4, "response_errors": "none"}
    values = [hi.unfold(case.data, case.response.fluctuated(rng), "iterative", **options).values for _ in range(2000)]
    errors = hi.unfold(case.data, case.response, "iterative", iterations=4).error_parts["response"]
    np.testing.assert_allclose(errors, np.std(values, axis=0), rtol=4 / np.sqrt(4000))


@pytest.mark.parametrize(("method", "options"), [("iterative", {"iterations": 40}), ("svd", {"k": 10})])
def test_300_bins_need_no_cubic_array(smeared, method, options):
    case = smeared(300, events=1e6, simulated=1e7, variances="poisson")
    tracemalloc.start()
    result = hi.unfold(case.data, case.response, method, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300**3 / 4
    assert (result.error_parts["response"] > 0).all()


def test_correlated_data(smeared):
    case, rng = smeared(), np.random.default_rng(4)
    mixing = rng.normal(size=(8, 8)) * 10
    covariance = np.diag(case.data) + mixing @ mixing.T
    matrix, weight, second = case.response.matrix, np.linalg.inv(covariance), np.diff(np.eye(8), 2, axis=0)
    linear = np.linalg.solve(matrix.T @ weight @ matrix + 2 * second.T @ second / 1e4, matrix.T @ weight)
    result = hi.unfold(case.data, case.response, "tikhonov", alpha=1e4, conserve_total=False, covariance=covariance)
    np.testing.assert_allclose(result.values, linear @ case.data, rtol=1e-9)
    np.testing.assert_allclose(result.covariance, linear @ covariance @ linear.T, rtol=1e-7)
    svd = hi.unfold(case.data, case.response, "svd", k=4, covariance=np.diag(case.data) + 1e-6)
    np.testing.assert_allclose(svd.values, hi.unfold(case.data, case.response, "svd", k=4).values, rtol=1e-6)


def scaled(response, factor):
    return hi.Response(response.migrations * factor, response.truth)


def test_systematics_are_split_by_name(smeared):
    case, background = smeared(), np.full(8, 200.0)
    response = case.response.with_background({"top": background}, {"top": 0.25})
    systematics = {"efficiency": (scaled(response, 1.02), scaled(response, 0.98)), "one side": scaled(response, 1.1)}
    result = hi.unfold(case.data, response, "inversion", systematics=systematics)
    np.testing.assert_allclose(result.shifts["efficiency"], np.outer([1 / 1.02 - 1, 1 / 0.98 - 1], result.values))
    np.testing.assert_allclose(result.error_parts["one side"], result.values * (1 - 1 / 1.1))
    np.testing.assert_allclose(result.shifts["top normalisation"][1], np.linalg.solve(response.matrix, background / 4))
    np.testing.assert_allclose(sum(result.covariances.values()), result.covariance)


def test_likelihood_profiles_systematics(smeared):
    """Against a generalised least-squares fit, in which a systematic is a correlated error of the data."""
    case, background = smeared(5, 15), np.linspace(900, 0, 15)
    response = case.response.with_background(background, 0.5)
    data = response.fold(case.truth)
    result = hi.unfold(data, response, "likelihood")
    weight = np.linalg.inv(np.diag(data) + np.outer(background, background) / 4)
    np.testing.assert_allclose(result.values, case.truth, rtol=1e-5)
    np.testing.assert_allclose(
        result.covariance, np.linalg.inv(response.matrix.T @ weight @ response.matrix), rtol=1e-4
    )
    assert (result.shifts["background normalisation"] < 0).all()
    pulled = hi.unfold(data + background / 2, response, "likelihood")
    assert pulled.details["pulls"][0] == pytest.approx(1 - pulled.details["pull_errors"][0] ** 2, abs=0.01)
    assert pulled.details["pull_errors"][0] < 0.5


@pytest.mark.parametrize(
    ("method", "options"), [("inversion", {"weighted": True}), ("likelihood", {}), ("tikhonov", {"alpha": 1e5})]
)
def test_refolded_p_values_are_flat(smeared, method, options):
    case = smeared(6, 14)
    thrown = np.random.default_rng(5).poisson(case.response.fold(np.linspace(3000, 2000, 6)), (200, 14))
    p = [hi.unfold(data, case.response, method, **options).goodness.p for data in thrown]
    assert np.mean(p) == pytest.approx(0.5, abs=4 / np.sqrt(12 * 200))


@pytest.mark.parametrize(("events", "simulated", "error"), [(300, None, 0), (1e5, 5e4, 0), (1e5, None, 0.3)])
def test_refolded_p_values_allow_for_sparse_bins_and_an_uncertain_prediction(smeared, events, simulated, error):
    background, rng, p = np.linspace(1, 0, 90) ** 4 * events / 50, np.random.default_rng(7), []
    case = smeared(5, 90, 1.0, events, simulated or 1e5, variances="poisson" if simulated else None)
    response = case.response.with_background(background, error)
    for _ in range(150):
        data = rng.poisson(case.response.fold(case.truth) + background * max(1 + error * rng.normal(), 0))
        p.append(hi.unfold(data, response.fluctuated(rng), "inversion").goodness.p)
    assert np.mean(p) == pytest.approx(0.5, abs=4 / np.sqrt(12 * 150))


@pytest.mark.parametrize("method", ["inversion", "correction-factors"])
def test_an_empty_bin_of_counts_has_an_error(method):
    result = hi.unfold([9, 0], hi.Response([[5, 0], [0, 5]], truth=[10, 10], variances=0), method)
    assert result.covariance.diagonal() == pytest.approx([36, 10])
    weighted = hi.unfold([9, 0], hi.Response([[5, 0], [0, 5]], truth=[10, 10]), method, variances=[3, 0])
    assert weighted.errors.min() > 0
