"""The commands, and what all the results share."""

import json

import boost_histogram as bh
import numpy as np
import pytest

import hepinfer as hi


@pytest.mark.parametrize(
    ("arguments", "lower", "upper"),
    [
        ("--counts 5 --background 3.2 --method feldman-cousins --cl 0.9", 0, 6.787094),
        ("--counts 0 --background 3 --method Feldman_Cousins --cl 0.9 --set monotone=False", 0, 0.953027),
        ("--counts 8 --off 15 --tau 5", 0.277423, 12.021778),
        ("--counts 3,4 --trials 10,5 --method wilson", [0.107791, 0.375535], [0.603222, 0.963776]),
        ("--value -22 --sigma 5 --bounds mu=0: --prior flat", 0, 3.055399),
        ("--counts 2 --prior 1", 0, 7.753657),
        ("--counts 1 --efficiency-error 0.2 --method cousins-highland --cl 0.9", 0, 4.138934),
    ],
)
def test_interval_command(cli, arguments, lower, upper):
    found = json.loads(cli("interval", *arguments.split(), "--json").out)
    assert np.array([found["lower"], found["upper"]]) == pytest.approx(np.array([lower, upper]), abs=1e-6)


def test_coverage_command(cli):
    run = cli("coverage", "--counts", 0, "--method", "classical", "--true-values", "2:5:4", "--json")
    assert json.loads(run.out)["coverage"] == pytest.approx([1, 1 - np.exp(-3), 0.9816843611, 0.959572318])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--counts -1", "cannot be negative"),
        ("--counts=-2", "cannot be negative"),
        ("--counts five", "--counts needs a number"),
        ("--counts 7 --trials 5", "successes first"),
        ("--counts 5 --cl 90", "write 0.9"),
        ("--counts 5 --trials 9 --background 1", "--background does not go with"),
        ("--counts 5 --tau 2", "--tau does not go with"),
        ("model.json --counts 5", "--counts does not go with model.json"),
        ("--counts 5 --method garwood --prior flat", "unknown option 'prior'"),
        ("", "give a model file"),
    ],
)
def test_bad_commands_get_one_sentence(cli, arguments, message):
    run = cli("interval", *arguments.split())
    assert (run.code, run.err.count("\n")) == (1, 1)
    assert message in run.err


def test_a_histogram_gives_error_bars():
    histogram = bh.Histogram(bh.axis.Regular(3, 0, 3)).fill([1.5, 2.5, 2.5])
    found = hi.interval(hi.counting(histogram), "garwood", 0.6826894921370859)
    assert found.errors == pytest.approx(np.array([[0, 0.827246, 1.291815], [1.841022, 2.299527, 2.637860]]), abs=1e-6)


def test_the_comparison_holds_every_method_that_applies():
    table = hi.compare_intervals(hi.counting(5, background=3.2), 0.9)
    assert {*table.intervals, *table.refused} == set(hi.available("interval method"))
    assert table["bayesian"].upper == pytest.approx(table["cls"].upper)
    assert "hi.binomial" in table.refused["wilson"]
    chosen = hi.compare_intervals(hi.counting(5, background=3.2), 0.9, [("neyman", {"ordering": "upper"})])
    assert chosen["neyman, ordering=upper"].upper == pytest.approx(6.074673893)


RESULTS = {
    "holes": lambda: hi.interval(hi.counting(0, background=2.5), "feldman-cousins", 0.9, monotone=False),
    "arrays": lambda: hi.interval(hi.ratio([[0, 1], [5, 0]], [[3, 2], [0, 0]]), "clopper-pearson"),
    "posterior": lambda: hi.posterior(hi.counting(3)),
    "comparison": lambda: hi.compare_intervals(
        hi.gaussian(-3, 1, lower=0), 0.9, ["classical", ("wald", {"side": "lower"})]
    ),
    "belt": lambda: hi.belt(hi.counting(3), values=[1, 2, 3]),
    "region": lambda: hi.region(hi.on_off(2, 1), 0.68, grid=3, poi=["mu", "background"]),
    "coverage": lambda: hi.coverage(hi.counting(3), "garwood", [1, 2], given=lambda data: data[0] > 0),
    "power": lambda: hi.power(lambda size: hi.counting(0, size, 1), "garwood", [1, 2], sizes=[1, 3]),
    "bias": lambda: hi.bias(hi.counting(3), [1, 2]),
}


@pytest.mark.parametrize("name", RESULTS)
def test_results_are_saved_printed_and_plotted(name, tmp_path):
    result = RESULTS[name]()
    result.save(tmp_path / "result.json")
    read = hi.read_result(tmp_path / "result.json")
    assert (type(read), read.to_dict(), str(read)) == (type(result), result.to_dict(), str(result))
    assert read.plot().axes[-1].get_xlabel()
