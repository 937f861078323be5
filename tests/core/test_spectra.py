"""The rule for the variances of bins, and the matching of axes."""

import boost_histogram as bh
import numpy as np
import pytest
import uproot

import hepinfer as hi
from hepinfer.io.rootwrite import make_histogram
from hepinfer.stats.spectra import data_errors, read_spectrum, simulation_variances

AXIS = bh.axis.Regular(2, 0, 2)


def filled(weight, storage=bh.storage.Weight):
    return bh.Histogram(AXIS, storage=storage()).fill([0.5, 0.5, 1.5], weight=weight)


def labelled(labels, growth=True):
    return bh.Histogram(bh.axis.StrCategory(list(dict.fromkeys(labels)), growth=growth)).fill(labels)


@pytest.mark.parametrize(
    ("given", "options", "variances", "are_counts", "note"),
    [
        ([2, 1], {}, [2, 1], True, ""),
        (np.array([2.5, 1]), {}, [2.5, 1], True, "not whole numbers"),
        (filled(1 + 1e-7), {}, [2, 1], True, ""),
        (filled(20), {}, [800, 400], False, "sums of weights"),
        (filled(20), {"counts": True}, [40, 20], True, "as declared"),
        (filled(20, bh.storage.Double), {"counts": True}, [40, 20], True, "as declared"),
        (make_histogram([0, 1, 2], [2, 1], [0, 0]), {}, [2, 1], True, ""),
        ([2, -1], {"variances": 4}, [4, 4], False, "sums of weights"),
    ],
)
def test_data(given, options, variances, are_counts, note):
    errors = data_errors(read_spectrum(given, "the data"), "the data", **options)
    assert errors.variances == pytest.approx(variances) and errors.are_counts == are_counts
    assert note in "".join(errors.notes) and bool(note) == bool(errors.notes)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (filled(20, bh.storage.Double), {}, "lost its variances"),
        ([2, -1], {}, "bin 1 of the data is negative"),
        ([2, 1], {"variances": 0}, "all zero"),
        ([2, 1], {"variances": [1, 2, 3]}, "do not match"),
        ([2, 1], {"variances": [1, 2], "counts": True}, "not both"),
    ],
)
def test_data_without_errors(given, options, message):
    with pytest.raises(hi.InputError, match=message):
        data_errors(read_spectrum(given, "the data"), "the data", **options)


def test_simulations():
    def variances(given, *stated):
        return simulation_variances(read_spectrum(given, "it"), "it", *stated)

    for whole in ([4, 1], np.array([4, 1]), np.array([4, 1], "f4")):
        assert variances(whole).tolist() == [4, 1] and variances(whole, 0) is None
    assert variances(filled(3)).tolist() == [18, 9]
    for exact in ([4.5, 1], [4e-9, 1e-9], make_histogram([0, 1, 2], [4.5, 1])):
        assert variances(exact) is None


def test_categories_go_by_label(tmp_path):
    wanted, other = read_spectrum(labelled(["a", "b", "c"]), "one").binning, labelled(["c", "c", "b", "a", "a", "a"])
    hi.write_root(tmp_path / "h.root", {"h": other})
    for given in (other, hi.read_histogram(f"{tmp_path}/h.root:h"), uproot.open(tmp_path / "h.root")["h"]):
        matched = read_spectrum(given, "two").matched(wanted, "two")
        assert matched.values.tolist() == matched.variances.tolist() == [3, 1, 2]
    assert read_spectrum(labelled(["c"]), "two").matched(wanted, "two").values.tolist() == [0, 0, 1]
    for given, message in (
        (labelled(["c"], growth=False), "lacks the category 'a'"),
        (labelled(["d"]), "has the category 'd'"),
        (bh.Histogram(bh.axis.Regular(3, 0, 3)), "against an axis of numbers"),
    ):
        with pytest.raises(hi.InputError, match=message):
            read_spectrum(given, "two").matched(wanted, "two")


def test_named_axes_go_by_name():
    x, y = bh.axis.Regular(2, 0, 2), bh.axis.Regular(2, 0, 2)
    x.name, y.name = "x", "y"
    first, second = (read_spectrum(bh.Histogram(*axes).fill([0.5], [1.5]), "it") for axes in ((x, y), (y, x)))
    assert second.matched(first.binning, "it").values.tolist() == [0, 0, 1, 0]


def test_flow_is_reported():
    assert "hold 2," in read_spectrum(bh.Histogram(AXIS).fill([-1, 1, 5]), "it").flow_notes("it")[0]
    assert not read_spectrum(filled(0.1), "it").flow_notes("it")
