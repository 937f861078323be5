"""Building responses, and what is refused."""

import pickle

import boost_histogram as bh
import numpy as np
import pytest
import uproot

import hepinfer as hi
from hepinfer.io.rootwrite import make_histogram
from hepinfer.unfolding import sources

CELLS, TRUTH, MEASURED = np.array([[60.0, 30], [10, 150]]), [100, 200], [95, 170]
METHODS = ["inversion", "correction-factors", "iterative", "svd", "tikhonov", "maxent", "likelihood"]


def test_what_it_reports():
    response = pickle.loads(pickle.dumps(hi.Response(CELLS, TRUTH, MEASURED, background=[1, 2])))
    np.testing.assert_allclose(response.efficiency, [0.7, 0.9])
    np.testing.assert_allclose(response.purity, [60 / 95, 150 / 170])
    np.testing.assert_allclose(response.fakes, [5, 10])
    np.testing.assert_allclose(response.fold([200, 400]), [191, 342])
    assert response.condition == pytest.approx(np.linalg.cond(CELLS / TRUTH))
    assert "rank 2 of 2" in str(response)


def test_purity_with_finer_measured_bins():
    response = hi.Response([[8, 2], [6, 4], [1, 9]], true_edges=[0, 2, 3], measured_edges=[0, 1, 2, 3])
    np.testing.assert_allclose(response.purity, [0.8, 0.6, 0.9])


@pytest.fixture(scope="module")
def events():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-0.2, 1.2, (2, 20_000))
    smeared = {"mx": x + rng.normal(0, 0.1, len(x)), "my": y + rng.normal(0, 0.1, len(x))}
    return {"x": x, "y": y, "w": rng.uniform(0.5, 1.5, len(x)), "seen": 1 * (rng.random(len(x)) < 0.8), **smeared}


def test_ntuple_with_two_dimensions(events, tmp_path):
    with uproot.recreate(tmp_path / "mc.root") as file:
        file.mktree("events", events)
    true_bins, measured_bins = [[0, 0.3, 1], [0, 0.2, 0.6, 1]], [(4, 0, 1), (5, 0, 1)]
    selections = {"true_selection": "x + y > 0.2", "measured_selection": "seen", "weight": "w"}
    source = f"{tmp_path}/mc.root:events"
    response = hi.Response.from_ntuple(source, "y:x", "my:mx", true_bins, measured_bins, **selections)
    x, y, w, seen, mx, my = events.values()
    edges, fiducial = [np.linspace(0, 1, 5), np.linspace(0, 1, 6), *true_bins], x + y > 0.2
    cells, squares = (np.histogramdd((mx, my, x, y), edges, weights=w**k * seen * fiducial)[0] for k in (1, 2))
    np.testing.assert_allclose(response.migrations, cells.reshape(20, 6))
    np.testing.assert_allclose(response.variances.migrations, squares.reshape(20, 6))
    truth = np.histogramdd((x, y), true_bins, weights=w * fiducial)[0]
    data = hi.draw(source, "my:mx", "w * seen", measured_bins)
    for method, options in (("iterative", {"iterations": 3}), ("inversion", {}), ("svd", {"k": 3})):
        np.testing.assert_allclose(hi.unfold(data, response, method, **options).values, truth, rtol=1e-6)


def test_flow_bins_are_misses_and_fakes(events, tmp_path):
    axis = bh.axis.Regular(4, 0, 1)
    migrations = bh.Histogram(axis, axis).fill(events["mx"], events["x"])
    hi.write_root(tmp_path / "r.root", {"migrations": migrations})
    for given in (migrations, f"{tmp_path}/r.root:migrations", uproot.open(tmp_path / "r.root")["migrations"]):
        response = hi.Response(given)
        np.testing.assert_allclose(response.truth, np.histogram(events["x"], axis.edges)[0])
        np.testing.assert_allclose(response.measured, np.histogram(events["mx"], axis.edges)[0])
        np.testing.assert_allclose(response.variances.misses, response.misses)


def test_stored_response_of_two_dimensions(monkeypatch, tmp_path):
    """RooUnfold's bin of (x, y) is x + nx * y."""
    cells = np.arange(1.0, 49).reshape(2, 4, 3, 2)
    flat = np.zeros((8, 6))
    for (mx, my, x, y), count in np.ndenumerate(cells):
        flat[mx + 2 * my, x + 3 * y] = count
    hi.write_root(tmp_path / "r.root", {"_res": flat, "_tru": cells.sum((0, 1)), "_mes": cells.sum((2, 3))})

    class Stored:
        classname, file = "RooUnfoldResponse", uproot.open(tmp_path / "r.root")

        def member(self, name):
            return name != "_overflow" and self.file[name]

    monkeypatch.setattr("hepinfer.io.rootfile.find_object", lambda *_: Stored())
    response = hi.Response(*sources.read_stored(f"{tmp_path}/r.root:response"))
    np.testing.assert_array_equal(response.migrations, cells.reshape(8, 6))


def test_probabilities_in_a_histogram_keep_their_efficiency():
    response = hi.Response.from_probabilities(make_histogram([[0, 1, 2]] * 2, CELLS / TRUTH))
    np.testing.assert_allclose(response.efficiency, [0.7, 0.9])
    assert response.variances is None
    with pytest.raises(hi.InputError, match="prior must be positive"):
        hi.Response.from_probabilities(CELLS / TRUTH, [0, 1])


def test_a_cell_of_negative_weights_is_emptied():
    migrations = make_histogram([[0, 1, 2]] * 2, [[50, -1], [10, 40]], [[70, 1], [14, 60]])
    with pytest.warns(hi.HepinferWarning, match="1 cells"):
        response = hi.Response(migrations, [100, 100])
    np.testing.assert_allclose(response.matrix, [[0.5, 0], [0.1, 0.39]])
    with pytest.warns(hi.HepinferWarning, match="1 cells"):
        np.testing.assert_allclose(response.varied(migrations).matrix, response.matrix)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((CELLS.T, [70, 180], [90, 160]), "transposed"),
        ((CELLS.T, [70, 180]), "transposed"),
        ((np.ones((2, 3)), [9, 9], [9, 9, 9]), "transposed"),
        ((CELLS, [100, 200, 300]), "true spectrum does not match the migrations: 3 bins against 2"),
        ((CELLS, [10, 200]), "true bin 0 has 70 events in the migrations but 10 in all"),
        ((CELLS, TRUTH, [95, 17]), "measured bin 1 has 160"),
        ((CELLS, [-1, 200]), "must not be negative, but bin 0"),
        (([[1, -2], [3, 4]],), r"must not be negative, but bin \(0, 1\)"),
        (([[1, np.nan], [3, 4]],), "migrations must be finite, but found nan"),
        ((CELLS, [np.nan, 1]), "truth must be finite"),
        ((bh.Histogram(*[bh.axis.Regular(1, 0, 1)] * 2).fill([0.5], [0.5], weight=3.5),), "lost its variances"),
        (([1, 2],), "need the measured axes and then the true axes"),
        ((np.zeros((2, 2)),), "empty"),
        ((np.ones((1, 10_001)),), "at most 10000"),
        (
            (make_histogram([[0, 1, 2]] * 2, CELLS), make_histogram([0, 1.5, 2], TRUTH)),
            "an edge at 1.5 against one at 1",
        ),
    ],
)
def test_bad_responses(arguments, message):
    with pytest.raises(hi.InputError, match=message):
        hi.Response(*arguments)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, 2, 3, 4], {}, "data does not match the response's measured bins: 4 bins against 3"),
        ([1, 2], {}, "transposed"),
        ([1, np.nan, 3], {}, "data must be finite"),
        (make_histogram([0, 1, 2, 4], [1, 2, 3]), {}, "an edge at 4 against one at 3"),
        ([5, 6, 7], {"background": [1, -1, 0]}, "background must not be negative"),
        ([5, 6, 7], {"variances": [1, -1, 1]}, "must not be negative"),
        ([5, 6, 7], {"covariance": np.diag([1, -1, 1])}, "negative eigenvalue"),
        ([5, 6, 7], {"strength_range": (1.2, 1.8)}, "no whole number"),
        ([5, 6, 7], {"systematics": [hi.Response(CELLS)]}, "map each name"),
        ([5, 6, 7], {"iteration": 3}, "did you mean 'iterations'"),
        ([5, 6, 7], {"iterations": 2.5}, "whole number"),
        ([5, 6, 7], {"iterations": 2, "criterion": "mse"}, "no strength"),
        ([5, 6, 7], {"criterion": "lcurve"}, "did you mean 'l-curve'"),
        ([5, 6, 7], {"systematics": {"a": hi.Response(CELLS)}}, "systematic 'a' does not match"),
    ],
)
def test_bad_data_and_options(data, options, message):
    with pytest.raises(hi.InputError, match=message):
        hi.unfold(data, hi.Response([[8, 2], [6, 4], [1, 9]], measured_edges=[0, 1, 2, 3]), "iterative", **options)


def test_data_keep_their_variances():
    response, axis = hi.Response(np.eye(2), variances=0), bh.axis.Regular(2, 0, 2)
    weighted, lost = (
        bh.Histogram(axis, storage=storage()).fill([0] * 16 + [1] * 9 + [7], weight=20)
        for storage in (bh.storage.Weight, bh.storage.Double)
    )
    result = hi.unfold(weighted, response, "inversion")
    assert result.errors == pytest.approx([80, 60]) and "sums of weights" in result.notes[0]
    assert "flow bins of the data hold 20" in result.notes[1]
    with pytest.raises(hi.InputError, match="lost its variances"):
        hi.unfold(lost, response, "inversion")
    declared = hi.unfold(lost, response, "inversion", counts=True)
    assert declared.errors**2 == pytest.approx([320, 180]) and "as declared" in declared.notes[0]
    for method in METHODS:
        assert hi.unfold(weighted, response, method).errors == pytest.approx([80, 60], rel=0.3)


@pytest.mark.filterwarnings("ignore:the migrations are taken as weighted events")
@pytest.mark.parametrize("method", METHODS)
def test_the_scale_of_the_simulation_changes_no_value(method):
    for truth in (None, np.array(TRUTH)):
        responses = (
            hi.Response(CELLS * scale, truth if truth is None else truth * scale) for scale in (1, 2e-3, 1e-12)
        )
        first, *others = (hi.unfold([400, 900], response, method) for response in responses)
        for other in others:
            np.testing.assert_allclose(other.values, first.values, rtol=1e-5)
            np.testing.assert_allclose(other.covariance, first.covariances["data"], rtol=1e-4)


def test_migrations_that_could_be_probabilities_are_pointed_out():
    for truth in (None, TRUTH):
        with pytest.warns(hi.HepinferWarning, match="from_probabilities"):
            hi.Response(CELLS / TRUTH, truth)


def test_categories_go_by_label():
    def filled(*columns):
        return bh.Histogram(*(bh.axis.StrCategory([], growth=True) for _ in columns)).fill(*columns)

    true, seen = ["e"] * 40 + ["m"] * 20, ["m"] * 10 + ["e"] * 30 + ["m"] * 20
    response = hi.Response(filled(seen, true), filled(["t", *true[::-1], *true]), filled(seen[10:] + seen[:10]))
    result = hi.unfold(filled(["e"] * 30 + ["m"] * 50), response, "inversion", covariance=[[30, 1], [1, 50]])
    np.testing.assert_allclose(result.values, [80, 80, np.nan])
    assert result.bin_names() == ["e", "m", "t"] and result.covariances["data"][0, 0] == pytest.approx(30 / 0.375**2)


def test_the_rank_is_reported():
    response = hi.Response.from_probabilities(np.full((2, 2), 0.4))
    assert (response.rank, response.condition) == (1, np.inf)
    for method in ("inversion", "likelihood", "tikhonov"):
        with pytest.raises(hi.UnsupportedError, match="rank 1"):
            hi.unfold([40, 40], response, method)
    assert "rank 1" in str(hi.unfold([40, 40], response, "iterative", iterations=2))


@pytest.mark.parametrize("method", METHODS)
def test_a_dead_bin_is_not_measured(method):
    result = hi.unfold([70, 20], hi.Response.from_probabilities([[0.7, 0], [0.2, 0]]), method)
    assert result.values[0] == pytest.approx(100)
    assert np.isnan([result.values[1], result.errors[1], result.bias[1], result.covariance[0, 1]]).all()
    assert "not measured: true bin 1" in result.notes


def test_rounded_probabilities_may_add_up_to_a_little_more_than_one():
    response = hi.Response.from_probabilities([[0.667, 0.1], [0.167, 0.6], [0.167, 0.2]])
    assert response.efficiency == pytest.approx([1, 0.9])
    with pytest.raises(hi.InputError, match=r"probabilities of true bin 0 add up to 1\.1"):
        hi.Response.from_probabilities([[0.9, 0.3], [0.2, 0.6]])
