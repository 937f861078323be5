import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hepinfer as hi
from hepinfer import expressions as ex
from hepinfer.expressions.functions import BINARY

LEAVES = st.sampled_from([ex.Name("x"), ex.Name("el.pt"), ex.Number(2), ex.Number(0.5), ex.Slot(1), ex.Text("a b")])
TREES = st.recursive(
    LEAVES,
    lambda trees: (
        st.builds(ex.Binary, st.sampled_from(sorted(BINARY)), trees, trees)
        | st.builds(ex.Unary, st.sampled_from("-!~"), trees)
        | st.builds(ex.Conditional, trees, trees, trees)
        | st.builds(ex.Call, st.just("TMath::Max"), st.tuples(trees, trees))
        | st.builds(ex.Index, st.just("pt"), st.tuples(st.none() | trees))
    ),
    max_leaves=12,
)


@given(TREES, st.sampled_from(["formula", "draw"]))
def test_a_tree_survives_being_written_and_read(tree, dialect):
    assert ex.parse(ex.unparse(tree), dialect) == tree == pickle.loads(pickle.dumps(tree))


@given(st.lists(st.tuples(st.sampled_from(["+", "-", "*", "/", "**", "*-", "**-"]), st.sampled_from("ab")), max_size=5))
def test_formulas_group_as_python_does(steps):
    text, values = "-a" + "".join(map("".join, steps)), {"a": np.float64(1.1), "b": np.float64(0.7)}
    assert ex.evaluate(text, values) == pytest.approx(eval(text, values.copy()), rel=1e-12)


@pytest.mark.parametrize(
    ("text", "formula", "draw"),  # the last column is what TTree::Draw gives in ROOT 6.38
    [
        ("2^3^2", 512, 64),
        ("2^-1^2", 0.5, 0.25),
        ("17%10%4", 3, 1),
        ("2*7%4*2", 4, 6),
        ("1<<2+1", 8, 5),
        ("1<<1<<2", 8, 16),
        ("3==3>0", 0, 1),
        ("2==2!=0", 1, 0),
        ("!2^0", 0, 1),
        ("0?2:0?3:4", 4, 4),
        ("8/-2*2", -8, -8),
        ("0x10+1.e1", 26, 26),
    ],
)
def test_precedence_of_the_two_dialects(text, formula, draw):
    assert [ex.evaluate(ex.parse(text, dialect), {}) for dialect in ("formula", "draw")] == [formula, draw]


def test_positions_slots_and_constants():
    assert ex.evaluate("@0*x[1] + [p0] + [a] + pi", {"x": [2, 3], 0: 10, "[a]": 100}) == pytest.approx(116 + math.pi)
    assert ex.evaluate("e", {"e": 1}) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-1<x<1", "write -1<x && x<1"),
        ("a && 20 <= pt[0] < 30", r"write 20<=pt\[0\] && pt\[0\]<30"),
        ("njet=2", "character 5; write =="),
        ("x>0 and y>0", "write &&"),
        ("sqrt(x", "closing parenthesis"),
        ("", "empty"),
        ("sqr(x)", "did you mean 'sqrt'"),
        ("pow(x)", "takes 2 arguments"),
        ("xx", "did you mean 'x'"),
        ("__import__('os')", "double quotes"),
        ("-" * 5000 + "x", "deeper than 100"),
        ("x+" * 200_000 + "x", "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_explained(text, message):
    with pytest.raises(hi.InputError, match=message):
        ex.evaluate(text, {"x": 1})


def test_a_long_list_of_runs_is_not_deep():
    assert ex.evaluate("||".join(f"run=={run}" for run in range(1000)), {"run": [999, 1000]}).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("gaus", "Constant Mean Sigma", math.exp(-0.5 * (1.5 / 3) ** 2)),
        ("gaus(0)+pol1(3)", "p0 p1 p2 p3 p4", math.exp(-0.125) + 4 + 5 * 0.5),
        ("expo", "Constant Slope", math.exp(2)),
        ("cheb2", "p0 p1 p2", 1 + 2 * 0.5 + 3 * (2 * 0.25 - 1)),
        ("[b]*x+[a]", "a b", 2),
        ("gaus(x,[c],[b],[a])", "a b c", 3 * math.exp(-0.5 * 1.5**2)),
    ],
)
def test_tf1_shapes_and_parameter_names(text, names, expected):
    formula = ex.parse_tf1(text)
    assert formula.parameters == tuple(names.split())
    assert formula([1, 2, 3, 4, 5], 0.5) == pytest.approx(expected)


def test_tf1_refuses_a_fraction_that_root_truncates():
    with pytest.raises(hi.InputError, match=r"1\./2"):
        ex.parse_tf1("x^(1/2)")
