import json
from pathlib import Path

import numpy as np
import pytest

import hepinfer as hi
from references import WORKED

SAMPLE = Path(__file__).parents[2] / "samples" / "masses.csv"


def check(result, expected):
    for name, value in expected.items():
        assert getattr(result, name) == pytest.approx(value, rel=1e-7, abs=1e-9)
    assert np.hypot.reduce(list(result.breakdown.values())) == pytest.approx(result.sigma)


def test_weighted_average():
    expected = WORKED["weighted-average"]["expected"]
    check(hi.average([10, 11], [0.5, 1]), expected["independent"])
    check(offset := hi.average([10, 11], [0.5, 1], offset=2), expected["common_offset"])
    assert offset.breakdown == pytest.approx({"errors": 0.2**0.5, "offset": 2})
    assert offset.pulls == pytest.approx([-(0.8**0.5), 0.8**0.5])


def test_common_scale_error():
    expected, x = WORKED["common-scale-error"]["expected"], np.array([10, 11])
    check(hi.average(x, 0.5, scale=0.3), expected["average_value"])
    check(biased := hi.average(x, 0.5, scale=0.3, scale_from="values"), expected["measured_values"])
    assert "biases" in biased.notes[-1]
    assert hi.average(x, np.hypot(0.5, 0.3 * x)).value == pytest.approx(expected["treated_as_independent"], rel=1e-7)


def test_correlated_average():
    case = WORKED["correlated-average"]
    for sigma, row in zip(case["inputs"]["sigma2"], case["expected"], strict=True):
        for rho, expected in zip(case["inputs"]["rho"], row, strict=True):
            check(result := hi.average([10, 11], [1, sigma], correlation=rho), expected)
            check(hi.average([10, 11], covariance=[[1, rho * sigma], [rho * sigma, sigma**2]]), expected)
            assert any("negative" in note for note in result.notes) == (expected["weights"][1] < 0)


def test_sources_equal_a_fit_of_a_constant():
    rng = np.random.default_rng(0)
    x, stat, shift, model = rng.normal(5, 1, 6), rng.uniform(0.5, 1, 6), rng.normal(0, 1, 6), rng.uniform(0, 1, 6)
    result = hi.average(x, stat, sources={"shift": hi.Uncertainty(shift, 1), "model": hi.Uncertainty(model, 0.3)})
    covariance = np.diag(stat**2 + 0.7 * model**2) + np.outer(shift, shift) + 0.3 * np.outer(model, model)
    fit = hi.fit(points := hi.xy("pol0", range(6), x, covariance=covariance))
    check(result, {"value": fit.values["p0"], "sigma": fit.errors["p0"], "chi2": points.chi2(fit.values)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariance": [[1, 2], [2, 1]]}, "not positive definite"),
        ({"errors": 1, "correlation": 1}, "not positive definite"),
        ({"errors": 1, "correlation": 50}, "between -1 and 1"),
        ({"errors": [1, 0]}, "error of zero"),
        ({"errors": [1, -1]}, "negative"),
        ({"errors": [1, np.nan]}, "finite"),
        ({}, "no errors"),
    ],
)
def test_bad_errors(options, message):
    with pytest.raises(hi.InputError, match=message):
        hi.average([1, 2], **options)


def test_the_command(cli, tmp_path):
    run = cli("average", SAMPLE, "--json", "-o", tmp_path / "a.json", "--plot", tmp_path / "a.png")
    sources = {"j": hi.Uncertainty([0.6, 0.45, 0.85], 1), "m": hi.Uncertainty([0.35, 0.4, 0.5], 0.5)}
    expected = hi.average([172.9, 172.2, 173.4], [0.55, 0.3, 0.8], scale=0.001, sources=sources)
    assert json.loads(run.out)["sigma"] == pytest.approx(expected.sigma)
    check(hi.read_result(tmp_path / "a.json"), {"value": expected.value, "weights": expected.weights})


@pytest.mark.parametrize(
    "text",
    [
        "name,value,stat,offset\na,10.0,0.5,2\nb,11,1,2\n",
        "\ufeffMass values, 2024\r\n\r\nExperiment;Value [GeV];STAT [GeV];Offset;\r\na;10,0;0,5;2;\r\n;;;\r\nb;11;1;2;",
        "# typed\nvalue   error  common\n1e1   .5   2\n\n+11  1  2\n",
        '"name"\t"value"\t"stat"\t"syst"\n"a, b"\t10\t±0.5\t2\nc\t11\t1\t2\ncorrelation\t\t\t100%\n',
        "name,value,stat,offset,remark\na,10,0.5,2,run 1\nb,11,1,2,\n",
        "name,value,offset\na,10 ± 0.5,2\nb,11 +/- 1,2\n",
        "value error common\n10 ± 0.5 ± 2\n11 ± 1 ± 2\n",
        "value [GeV],stat [GeV],scale [GeV]\n10,0.5,2\n11,1,2\n",
        'name,value,stat,offset\na,"10,0","0,5",2\nb,11,1,2\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "ä b.csv").write_bytes(text.encode())
    check(hi.average(tmp_path / "ä b.csv"), WORKED["weighted-average"]["expected"]["common_offset"])


@pytest.mark.parametrize(
    "text",
    ["1,1.5\n1.5,4", ",b,a\nb,4,1.5\na,1.5,1", "B;A\n4;1,5\n1,5;1", ",b,a\na,1.5,1\nb,4,1.5", "b 4 1.5\na 1.5 1"],
)
def test_a_covariance_file(tmp_path, text):
    (tmp_path / "t.csv").write_text("name,value\na,10\nb,11\n")
    (tmp_path / "v.csv").write_text(text)
    check(hi.average(tmp_path / "t.csv", covariance=tmp_path / "v.csv"), WORKED["correlated-average"]["expected"][0][2])


def test_a_correlation_matrix_is_no_covariance(tmp_path):
    (tmp_path / "t.csv").write_text("value,error\n10,1\n11,2\n")
    (tmp_path / "v.csv").write_text("1,0.5\n0.5,1\n")
    with pytest.raises(hi.FileError, match="looks like a correlation matrix"):
        hi.average(tmp_path / "t.csv", covariance=tmp_path / "v.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found no header"),
        ("value,stat\n", "no measurements"),
        ("value,stat,year\n1,1,2020\n", "line 1: say how the errors in the column 'year'"),
        ("value,stat\n1,1\nnan,1\n", "line 3: 'nan' is not a finite number"),
        ("value,stat\n1,1\n2,\n", "line 3: a number is missing"),
        ("value,stat\n1,5,0,2\n", "line 2: the row's 4 cells"),
        ('value,stat\n"1,234",1\n', "thousands separator"),
        ("value;stat\n1,5;0.5\n", "decimal comma"),
        ("value [GeV],stat [MeV]\n1,1\n", "different units"),
        ("name,value,stat\na,1,1\nTotal,1,1\n", "summary"),
        ("value,stat,offset,error\n10,0.3,0.4,0.5\n11,0.6,0.8,1\n", "looks like the total"),
        ("value,stat\n10,1\n11,1\ncorrelation,full\n", "line 4: 'full'"),
        ("value;stat\n1.234;56\n", "thousands separator"),
        pytest.param("value,stat\n" + "1,1\n" * 200_000, "limit of 200,000 lines", id="too long"),
    ],
)
def test_broken_tables(cli, tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    run = cli("average", tmp_path / "t.csv")
    assert run.code == 1 and message in run.err and "t.csv" in run.err


def test_a_statistical_error_may_happen_to_equal_the_others(tmp_path):
    (table := tmp_path / "table.csv").write_text("value,error,offset,common\n10,0.5,0.3,0.4\n11,0.5,0.3,0.4\n")
    assert hi.average(table).sigma == pytest.approx((0.5**2 / 2 + 0.5**2) ** 0.5)
