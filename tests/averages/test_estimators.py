import numpy as np
import pytest
from scipy import stats

import hepinfer as hi
from hepinfer import shapes as sh
from references import WORKED


def case(name):
    return WORKED[name]["inputs"], WORKED[name]["expected"]


def test_sample_estimators(tmp_path):
    inputs, expected = case("sample-estimators")
    x = inputs["x"]
    found = {f"trimmed_keep_{keep}": hi.trimmed_mean(x, keep) for keep in (0.8, 0.6)}
    found |= {"mean": hi.trimmed_mean(x, 1), "median": hi.trimmed_mean(x, 0), "mid_range": hi.mid_range(x)}
    assert found == pytest.approx({name: expected[name] for name in found}, rel=1e-7)
    hi.bootstrap(x, replicas=40_000).save(tmp_path / "b.json")
    assert hi.read_result(tmp_path / "b.json").error ** 2 == pytest.approx(
        expected["bootstrap_variance_of_mean"], rel=0.03
    )


def test_paired_bootstrap():
    x = np.random.default_rng(0).normal(size=500)
    result = hi.bootstrap((x, 2 * x), lambda a, b: b.mean() - 2 * a.mean() + 1, replicas=50)
    assert (result.lower, result.upper, result.error) == pytest.approx((1, 1, 0))


@pytest.mark.parametrize("index", range(3))
def test_bootstrap_bin_variance(index):
    inputs, expected = case("bootstrap-bin-variance")
    rng, size, fraction = np.random.default_rng(index), inputs["n_data"][index], inputs["fraction"][index]
    parents = (rng.integers(100, size=rng.poisson(size)) for _ in range(600))
    replicas = [
        hi.bootstrap(
            x, lambda y: np.bincount(y.astype(int), minlength=100).var(), replicas=2, fraction=fraction, seed=k
        ).replicas
        for k, x in enumerate(parents)
    ]
    assert np.mean(replicas) == pytest.approx(expected["across_bin"][index], rel=0.02)
    assert hi.compound_poisson(fraction, size / 100).var() == pytest.approx(expected["compound"][index])


def test_mid_range_against_the_mean():
    rng, toys = np.random.default_rng(1), 40_000
    box, smeared = case("box-mean-vs-midrange")[1], case("smeared-box-mean-vs-midrange")[1]
    for smearing, mean, middle in zip(
        [0, 3, 6, 9], *([box[k], *smeared[k]] for k in ("mean", "mid_range")), strict=True
    ):
        x = rng.normal(rng.uniform(0, 50, (toys, 20)), smearing)
        assert (hi.trimmed_mean(x, 1).std(), hi.mid_range(x).std()) == pytest.approx((mean, middle), rel=5 / toys**0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hi.bootstrap([1, 2, 3], "mean"), "must be a function"),
        (lambda: hi.bootstrap([1, 2, 3], replicas=1e12), "from 2 to"),
        (lambda: hi.bootstrap([1, 2, 3], lambda x: x[x > 1]), "as many numbers"),
        (lambda: hi.trimmed_mean([1, 2], [0.5, 0.6]), "one number"),
        (lambda: hi.estimator_efficiency(hi.counting(3), -1), "outside its bounds"),
        (lambda: hi.inverse_cdf(lambda x: x, (0, 1)).sample(1e12), "size of a sample"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(hi.InputError, match=message):
        call()


def test_variance_bounds():
    expected, twenty = case("rcf-bounds")[1], np.linspace(1, 2, 20)
    decay = hi.unbinned(sh.Exponential("-1/tau"), twenty, (0, None), parameters={"tau": 1})
    normal = hi.unbinned(sh.Gaussian("m", "sqrt(v)"), twenty, (None, None), parameters={"m": 0, "v": 2.25})
    found = {
        "exponential": hi.variance_bound(decay, 2),
        "poisson": hi.variance_bound(hi.histogram("pol0", np.ones(20)), 3),
        "gaussian_mean": hi.variance_bound(normal),
        "ml_variance_bound": hi.variance_bound(normal, poi="v", bias_slope=-1 / 20),
    }
    assert found == pytest.approx({name: expected[name] for name in found}, rel=1e-7)
    assert hi.variance_bound(hi.estimator(0, stats.cauchy)) == pytest.approx(2, rel=1e-2)
    study = hi.estimator_efficiency(normal, 2.25, lambda events: events.x.var(), poi="v", toys=10_000)
    wanted = expected["ml_variance_bound"] / expected["ml_variance_actual"]
    assert study.efficiency == pytest.approx(wanted, abs=4 * study.efficiency_error) and study.efficiency_error < 0.06


def test_no_bound_if_the_support_moves():
    box = hi.custom(
        lambda x, m=0.0: 0.0 if np.abs(x - m).max() < 1 else np.inf,
        [0.0],
        generate=lambda rng, m: rng.uniform(m - 1, m + 1, 9),
    )
    with pytest.raises(hi.UnsupportedError, match="must not depend"):
        hi.variance_bound(box, toys=20)


def test_inverse_cdf():
    inputs, expected = case("inverse-cdf-sampling")
    laws = {
        "exponential": hi.inverse_cdf(lambda x: np.exp(-x), (0, None)),
        "truncated_exponential": hi.inverse_cdf(lambda x: np.exp(-x), (0, 2)),
        "quadratic": hi.inverse_cdf(lambda x: x**2, (0, 2)),
    }
    for name, law in laws.items():
        assert law.ppf(inputs["u"]) == pytest.approx(expected[name], rel=1e-7)
        assert law.cdf(expected[name]) == pytest.approx(inputs["u"], rel=1e-7)
    assert hi.inverse_cdf(([1, 0, 3], [0, 1, 2, 4])).ppf([0, 0.125, 0.625, 1]) == pytest.approx([0, 0.5, 3, 4])
    narrow = stats.norm(91, 0.3)
    assert stats.kstest(hi.inverse_cdf(narrow.pdf, (None, None)).sample(5000), narrow.cdf).pvalue > 1e-3
    for function, span, message in ((np.sin, (0, 4), "negative"), (lambda x: 1 / x, (1, None), "no finite integral")):
        with pytest.raises(hi.InputError, match=message):
            hi.inverse_cdf(function, span)


def test_distributions():
    inputs, expected = case("compound-poisson-pmf")
    law = hi.compound_poisson(inputs["mu"], inputs["lam"])
    assert law.pmf(inputs["n"]) == pytest.approx(expected["pmf"], rel=1e-7)
    assert (law.mean(), law.var()) == (expected["mean"], expected["variance"])
    assert law.sf(10) == pytest.approx(1 - law.pmf(range(11)).sum()) and law.ppf(law.cdf(7) - 1e-9) == 7
    assert law.rvs(20_000, random_state=0).var() == pytest.approx(50, rel=0.06)
    assert hi.compound_poisson(4, 229 / 4).cdf(110) == pytest.approx(
        case("mccusker-quark-track")[1]["compound"], rel=1e-7
    )
    law = hi.log_normal(2, 1)
    found = {"median": law.median(), "mean": law.mean(), "variance": law.var()}
    assert found == pytest.approx(case("lognormal-moments")[1], rel=1e-7)
    assert hi.log_normal(5, factor=2).cdf(10) == pytest.approx(stats.norm.cdf(1))
