import math
import sqlite3
import threading
import time

import numpy as np
import pytest
from scipy import optimize, special, stats

import hepinfer as hi
from builders import on_off, one_channel, sideband
from references import FOLDER, WORKED

TOYS = {"calculator": "toys"}


def gaussian_constrained(observed=6):
    return one_channel(4, 5, observed, hi.NormSys("norm", 1.2, 0.8))


def test_conventions():
    inputs, expected = (WORKED["lep-tevatron-lhc"][key] for key in ("inputs", "expected"))
    model = on_off(inputs["n"], inputs["m"], signal=inputs["s"])
    for convention in ("lep", "tevatron", "lhc"):
        found = hi.hypotest(model, convention=convention, toys=10, **TOYS)
        assert found.q == pytest.approx(expected[f"q_{convention}"], rel=1e-6)
    exact, toys = hi.hypotest(model), hi.hypotest(model, **TOYS)
    assert exact.calculator == "exact"
    for name in ("cl_sb", "cl_b", "cls"):
        assert getattr(exact, name) == pytest.approx(expected[name], rel=1e-6)
        assert getattr(toys, name) == pytest.approx(expected[name], abs=4 * getattr(toys, f"{name}_error"))


@pytest.mark.parametrize("convention", ["lep", "tevatron"])
def test_hybrid_conventions_average_over_the_prior(convention):
    # Both statistics fall with the count, so CLs is the ratio of prior-averaged Poisson sums.
    model = one_channel(1, 3, 4, hi.StatError("b", [1]))
    limit = hi.limit(model, convention=convention, toys=8000)
    assert limit.calculator == "toys"
    assert limit.upper == pytest.approx(WORKED["hybrid-cls-background"]["expected"], abs=4 * limit.upper_error)


def test_expected_bands_of_a_count():
    case = WORKED["cls-expected-bands"]
    for background, bands in zip(case["inputs"]["b"], case["expected"], strict=True):
        assert hi.limit(one_channel(1, background, 2)).expected == pytest.approx(bands, rel=1e-7)
    assert hi.limit(one_channel(1, 3.5, 2), toys=4000, **TOYS).expected == pytest.approx(case["expected"][1], rel=0.03)


def test_default_limit_without_events():
    assert hi.limit(one_channel(1, 0.2, 0)).upper == pytest.approx(-math.log(0.05), rel=1e-7)
    assert hi.limit(one_channel(1, 0, 0)).upper == pytest.approx(-math.log(0.05), rel=1e-7)
    uncertain = hi.limit(one_channel(1, 12, 0, hi.NormSys("norm", 1.01, 0.99)))
    assert uncertain.upper == pytest.approx(-math.log(0.05), rel=0.04)


@pytest.mark.parametrize("calculator", ["toys", "auto"])
def test_ties_count_in_the_tail(calculator):
    test = hi.hypotest(one_channel(2.5, 0.6, 0), calculator=calculator)
    assert test.cls == pytest.approx(math.exp(-2.5), abs=max(4 * test.cls_error, 1e-9))


def test_toys_are_thrown_at_the_fitted_nuisance_parameters():
    seen = []

    def spy(outcomes):
        seen.append(outcomes.data)
        return hi.lookup("test statistic", "q0")(outcomes)

    background = [hi.NormFactor("k"), hi.NormSys("norm", 1.001, 0.999)]
    hi.significance(one_channel([0, 3], [10, 2], [50, 10], *background), statistic=spy, toys=250, **TOYS)
    toys = next(data for data in seen if len(data) == 250)
    assert toys[:, :2].mean(axis=0) == pytest.approx([50, 10], rel=0.08)
    assert toys[:, 2].std() == pytest.approx(1, rel=0.2)


def test_failed_toy_is_reported():
    def failing_once(outcomes):
        values = hi.lookup("test statistic", "q-tilde")(outcomes)
        if len(outcomes) > 1 and not failures:
            failures.append(1)
            outcomes.profile.failed[0] = True
        return values

    failures = []
    test = hi.hypotest(gaussian_constrained(), statistic=failing_once, toys=1000, importance=False, **TOYS)
    assert test.failed == 1 and "1 of 2000" in test.notes[0]
    assert test.failure_shift == pytest.approx((1 - test.cl_sb) / 1000)


def test_empty_tail_gives_a_bound():
    found = hi.significance(gaussian_constrained(40), toys=300, importance=False, **TOYS)
    assert found.is_bound and found.p == pytest.approx(0.01, rel=0.01) and "<" in str(found)
    far = hi.hypotest(gaussian_constrained(), 20, toys=300, importance=False, **TOYS)
    assert far.is_bound and far.cls > 0


@pytest.mark.parametrize(("row", "column"), [(0, 0), (0, 1), (1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (2, 4)])
def test_importance_sampling_reaches_five_sigma(row, column):
    # The counts 2b in total put the background fit at b; their split then sets q0.
    case = WORKED["on-off-q0-exact-tail"]
    b, q, expected = case["inputs"]["b"][row], case["inputs"]["q"][column], case["expected"]["exact"][row][column]
    n = optimize.brentq(lambda n: 2 * (special.rel_entr(n, b) + special.rel_entr(2 * b - n, b)) - q, b, 2 * b)
    model = on_off(n, 2 * b - n)
    assert hi.significance(model, "exact").p == pytest.approx(expected, rel=1e-5)
    toys = hi.significance(model, toys=2000, **TOYS)
    assert toys.toys <= 6000 and toys.p_error < 0.12 * expected
    assert toys.p == pytest.approx(expected, abs=4 * toys.p_error)


def test_toys_agree_with_asymptotics_at_high_counts():
    model = one_channel(
        [30, 60], [2000, 900], [2030, 950], hi.NormSys("norm", 1.03, 0.97), hi.StatError("mc", [20, 15])
    )
    formulae, toys = hi.limit(model), hi.limit(model, precision=0.005, **TOYS)
    assert formulae.calculator == "asymptotic" and toys.upper_error <= 0.005 * toys.upper
    assert toys.upper == pytest.approx(formulae.upper, abs=4 * toys.upper_error)
    assert (np.abs(np.subtract(toys.expected, formulae.expected)) < 4 * np.array(toys.expected_errors)).all()
    z = hi.significance(model, **TOYS)
    assert z.z == pytest.approx(hi.significance(model).z, abs=4 * z.z_error)


def test_errors_match_the_spread_between_seeds():
    model = gaussian_constrained()
    limits = [hi.limit(model, toys=250, seed=seed, **TOYS) for seed in range(40)]
    tests = [hi.hypotest(model, 2, toys=250, seed=seed, **TOYS) for seed in range(40)]
    for pairs in (
        [(limit.upper, limit.upper_error) for limit in limits],
        [(limit.expected[2], limit.expected_errors[2]) for limit in limits],
        [(test.cls, test.cls_error) for test in tests],
    ):
        values, errors = np.transpose(pairs)
        assert 0.6 < values.std() / np.sqrt(np.mean(errors**2)) < 1.5


def test_exact_sum_of_two_bins():
    signal, background, observed = np.array([3.0, 1.0]), np.array([1.0, 4.0]), np.array([5, 6])
    grid = np.stack(np.meshgrid(np.arange(40), np.arange(40)), axis=-1).reshape(-1, 2)
    strengths = np.linspace(0, 20, 4001)[:, None] * signal + background
    ratio = (np.vstack([grid, observed]) @ np.log(strengths / background).T - (strengths - background).sum(axis=1)).max(
        axis=1
    )
    expected = stats.poisson.pmf(grid, background).prod(axis=1)[ratio[:-1] >= ratio[-1] - 1e-9].sum()
    assert hi.significance(one_channel(signal, background, observed)).p == pytest.approx(expected, rel=1e-6)


def test_workers_do_not_change_the_result():
    model = gaussian_constrained()
    assert hi.limit(model, toys=600, workers=2).to_dict() == hi.limit(model, toys=600).to_dict()
    counting = hi.counting(3, 2, 1.5)
    assert hi.hypotest(counting, toys=600, workers=2, **TOYS).cls == hi.hypotest(counting, toys=600, **TOYS).cls


def test_killing_a_cluster_worker_changes_nothing():
    import os
    import signal

    from distributed import Client, LocalCluster

    model = sideband([3, 2], [5, 8], [1, 2], [6, 7])
    alone, killed = hi.hypotest(model, toys=10_000, **TOYS), threading.Event()
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        with Client(cluster) as client:
            victim = min(client.run(os.getpid).values())

            def kill_once(finished, planned):
                if finished > planned / 10 and not killed.is_set():
                    killed.set()
                    os.kill(victim, signal.SIGKILL)

            def slowly(outcomes):
                time.sleep(0.01)
                return hi.lookup("test statistic", "q-tilde")(outcomes)

            spread = hi.hypotest(model, toys=10_000, workers=client, statistic=slowly, progress=kill_once, **TOYS)
        by_address = hi.hypotest(model, toys=10_000, workers=cluster.scheduler_address, **TOYS)
    assert killed.is_set()
    assert (spread.cls, spread.expected) == (alone.cls, alone.expected) == (by_address.cls, by_address.expected)


class Counter:
    """A progress callback that can interrupt."""

    def __init__(self, stop=math.inf):
        self.stop, self.finished = stop, 0

    def __call__(self, finished, planned):
        self.finished = finished
        if finished >= self.stop:
            raise KeyboardInterrupt


@pytest.mark.parametrize("automatic", [False, True])
def test_interrupted_run_continues_to_the_same_result(tmp_path, monkeypatch, automatic):
    model, rest = gaussian_constrained(), Counter()
    whole = hi.limit(model)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    checkpoint = automatic or tmp_path / "run.toys"
    with pytest.raises(KeyboardInterrupt):
        hi.limit(model, checkpoint=checkpoint, progress=Counter(5000))
    assert hi.limit(model, checkpoint=checkpoint, progress=rest).to_dict() == whole.to_dict()
    assert rest.finished == whole.toys - 5000
    assert len(list(tmp_path.rglob("*.toys"))) == (0 if automatic else 1)


def test_full_disk_loses_nothing_stored(tmp_path, monkeypatch):
    model, path, connect = gaussian_constrained(), tmp_path / "run.toys", sqlite3.connect
    hi.hypotest(model, toys=500, checkpoint=path)

    def cramped(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 1")
        return database

    with monkeypatch.context() as patched:
        patched.setattr(sqlite3, "connect", cramped)
        with pytest.raises(hi.FileError, match="full"):
            hi.hypotest(model, toys=2000, checkpoint=path)
    added = Counter()
    assert hi.hypotest(model, toys=2000, checkpoint=path, progress=added).cls == hi.hypotest(model, toys=2000).cls
    assert added.finished == 3000


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (gaussian_constrained(7), {}, "another model"),
        (one_channel(4, 5, 6, hi.NormSys("norm", 1.2, 0.7)), {}, "another model"),
        (one_channel(4, 5, 6, hi.NormSys("norm", 1.3, 0.8)), {}, "another model"),
        (gaussian_constrained(), {"fix": ["norm"]}, "another model"),
        (gaussian_constrained(), {"seed": 1}, "another seed"),
        (gaussian_constrained(), {"convention": "lep"}, "other settings"),
    ],
)
def test_foreign_checkpoint_is_refused(tmp_path, model, options, message):
    hi.hypotest(gaussian_constrained(), toys=10, checkpoint=tmp_path / "run.toys")
    with pytest.raises(hi.FileError, match=message):
        hi.hypotest(model, toys=10, checkpoint=tmp_path / "run.toys", **options, **TOYS)


def test_jobs_merge_unless_they_overlap(tmp_path, cli):
    model, paths = gaussian_constrained(), [tmp_path / f"{name}.toys" for name in ("a", "b", "all")]
    options = {"toys": 500, "importance": False}
    jobs = [hi.hypotest(model, seed=seed, checkpoint=paths[seed], **options) for seed in (0, 1)]
    assert cli("merge", *paths[:2], "-o", paths[2]).code == 0
    thrown = Counter()
    merged = hi.hypotest(model, checkpoint=paths[2], progress=thrown, **options)
    assert (merged.toys, thrown.finished) == (2000, 0)
    assert merged.cl_sb == pytest.approx((jobs[0].cl_sb + jobs[1].cl_sb) / 2)
    with pytest.raises(hi.FileError, match="overlap"):
        hi.merge_toys(paths[1:], tmp_path / "more.toys")
    with pytest.raises(hi.FileError, match="would be lost"):
        hi.merge_toys(paths[:1], paths[2])


def test_stored_checkpoint_opens_and_a_newer_one_is_refused(tmp_path):
    path, thrown = tmp_path / "old.toys", Counter()
    path.write_bytes((FOLDER / "data" / "checkpoint-v1.toys").read_bytes())
    assert hi.hypotest(gaussian_constrained(), toys=20, checkpoint=path, progress=thrown).toys == 40
    assert thrown.finished == 0
    with sqlite3.connect(path) as database:
        database.execute("""UPDATE header SET json = replace(json, '"version": 1', '"version": 2')""")
    database.close()
    with pytest.raises(hi.FileError, match="upgrade"):
        hi.hypotest(gaussian_constrained(), toys=20, checkpoint=path)
    path.write_text("not a database, and not to be overwritten" * 9)
    with pytest.raises(hi.FileError, match="not a hepinfer checkpoint"):
        hi.hypotest(gaussian_constrained(), toys=20, checkpoint=path)


@pytest.mark.parametrize("estimate", [8, 30, 1000])
def test_toy_limit_after_a_large_excess(estimate):
    limit = hi.limit(hi.gaussian(estimate, 1, lower=0), toys=4000, **TOYS)
    assert limit.upper_error < 0.06
    assert limit.upper == pytest.approx(estimate + stats.norm.isf(0.05), abs=4 * limit.upper_error)


@pytest.mark.parametrize("calculator", ["exact", "toys"])
def test_limit_stops_where_the_model_ends(calculator):
    found = hi.limit(hi.binomial(5, 5), calculator=calculator)
    assert found.upper == pytest.approx(1, 1e-5) and not found.notes


def test_checkpoint_of_another_statistic_with_the_same_name_is_refused(tmp_path):
    def run(statistic):
        return hi.hypotest(gaussian_constrained(), statistic=statistic, toys=50, checkpoint=tmp_path / "a.toys", **TOYS)

    assert run(lambda toys: -toys.data[:, 0]).cls == run(lambda toys: -toys.data[:, 0]).cls
    with pytest.raises(hi.FileError, match="another statistic"):
        run(lambda toys: -2 * toys.data[:, 0])
