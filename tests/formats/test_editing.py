import json

import pytest

import hepinfer as hi
from formats.support import SAMPLES, displaced, random_model, same_likelihood

PATCHED = (SAMPLES / "workspace.json", "--patch", f"{SAMPLES}/patchset.json:mass_300")


def test_pruned_systematic_equals_one_held_at_zero():
    model = random_model(0).configure(start={"scale": 0})
    pruned = hi.prune(model, modifiers="sca*")
    assert set(model.parameters) - set(pruned.parameters) == {"scale"}
    assert pruned.parameters["mu"] == model.parameters["mu"]
    for point in displaced(pruned):
        assert pruned.expected(point) == pytest.approx(model.expected(point))
    assert "scale" in hi.prune(model, types="HistoSys").parameters


def test_pruning_a_sample_recomputes_the_staterror():
    pruned = hi.prune(random_model(0), samples=["small"], channels="signal_region")
    assert list(pruned.bins) == ["control"]
    assert pruned.constraints["staterror_control[0]"].sigma == pytest.approx(0.1)
    assert pruned.parameters["staterror_control[1]"].fixed
    assert not any(name.startswith("sideband") for name in pruned.parameters)


def test_renaming_keeps_the_likelihood():
    model = hi.asimov(random_model(1), 2.0)
    renamed = hi.rename(model, {"control": "zz"}, {"small": "rare"}, {"mu": "r", "free": "k", "scale": "jes"})
    assert (renamed.poi, list(renamed.yields()["zz"])) == ("r", ["signal", "large", "rare"])
    assert renamed.parameters["k[2]"].start == model.parameters["free[2]"].start
    same_likelihood(model, hi.rename(renamed, {"zz": "control"}, parameters={"r": "mu", "k": "free", "jes": "scale"}))


def test_renaming_reaches_formulas_and_merges_parameters():
    samples = [
        hi.Sample(
            "b", [10.0], [hi.Formula("a * (1 + x[0])", ("c",)), hi.NormSys("u", 1.1, 0.9), hi.NormSys("v", 1.2, 0.8)]
        )
    ]
    model = hi.binned([hi.Channel("c", samples, [20])])
    renamed = hi.rename(model, parameters={"a": "a-1", "c": "a", "v": "u"})
    assert renamed.expected({"a-1": 2, "a": 3, "u": 1}) == pytest.approx([80 * 1.1 * 1.2])
    with pytest.raises(hi.ModelError, match="a formula uses it"):
        hi.prune(model, modifiers="a")
    with pytest.raises(hi.ModelError, match="differ in their settings"):
        hi.rename(model.configure(fix="u"), parameters={"v": "u"})


def test_staterror_across_channels_follows_its_bins():
    channels = [
        hi.Channel(name, [hi.Sample("b", [50.0], [hi.StatError("mc", [error])])], [52])
        for name, error in (("a", 5), ("b", 10))
    ]
    model = hi.binned(channels).configure(fix={"mc[1]": 1.1})
    for changed in (hi.prune(model, channels="a"), hi.rename(model, {"a": "z"})):
        assert changed.parameters["mc[0]"].start == 1.1
        assert changed.constraints["mc[0]"].sigma == pytest.approx(0.2)


def test_unknown_names_are_refused():
    with pytest.raises(hi.InputError, match="did you mean 'control'"):
        hi.prune(random_model(0), channels="contrl")
    with pytest.raises(hi.InputError, match="unknown parameter"):
        hi.rename(random_model(0), parameters={"nothing": "x"})


def test_pruning_never_takes_part_of_the_yield_away():
    with pytest.raises(hi.ModelError, match="'sideband' cannot be pruned, since it scales yields by 21"):
        hi.prune(hi.load(SAMPLES / "counting.txt"), modifiers="side*")


@pytest.mark.parametrize(
    "call",
    [
        lambda model: hi.prune("model.json", samples="small"),
        lambda model: hi.prune(model, channels=0),
        lambda model: hi.prune(model, types=[hi.HistoSys]),
        lambda model: hi.rename(model, parameters=["mu", "r"]),
        lambda model: hi.rename(model, parameters={"mu": None}),
        lambda model: hi.save_model("model.json", model),
        lambda model: hi.save_model(model, None),
        lambda model: hi.load(model),
        lambda model: hi.load({"channels": [], "version": 1}),
        lambda model: hi.load(PATCHED[0], patch=[{"op": "remove", "path": "/version"}]),
        lambda model: hi.load(PATCHED[0], measurement=["first"]),
        lambda model: hi.load(SAMPLES / "counting.txt", mask=1),
        lambda model: hi.load(SAMPLES / "counting.txt", strengths=["signal"]),
        lambda model: hi.load_patchset(None),
    ],
)
def test_arguments_of_the_wrong_kind_are_refused(call):
    with pytest.raises(hi.InputError):
        call(random_model(0))


def test_inspect(cli):
    table = cli("inspect", SAMPLES / "counting.txt", "--option", "mask=mumu", "--fix", "lumi").out
    assert "Channel ee (1 bin)" in table and "mumu" not in table
    assert [line.split() for line in table.splitlines() if "lumi" in line] == [
        ["lumi", "0", "fixed", "Gaussian", "0", "±", "1"]
    ]
    described = json.loads(cli("inspect", *PATCHED, "--json").out)
    assert described["pois"] == ["mu"]
    assert described["channels"][0]["samples"][0] == {
        "name": "signal",
        "yields": [4, 9, 7],
        "modifiers": {"NormFactor": 1},
    }


def test_convert(cli, tmp_path):
    first, second, both = (tmp_path / name for name in ("a.xml", "b.txt", "both.json"))
    assert cli("convert", *PATCHED, first, "--prune", "modifier=scale").code == 0
    renames = ["--rename", "channel:signal_region=other", "--rename", "parameter:staterror_signal_region=mc"]
    assert cli("convert", *PATCHED, "-o", second, "--to", "hs3", *renames).code == 0
    assert cli("convert", first, second, both).code == 0
    assert hi.load(both).twice_nll() > hi.load(second).twice_nll()
    assert list(hi.load(both).bins) == ["signal_region", "other"]
    before = both.read_bytes()
    for arguments, message in (((first, both), "exists"), ((SAMPLES / "counting.txt", "-o", both), "cannot express")):
        refused = cli("convert", *arguments)
        assert (refused.code, message in refused.err, both.read_bytes()) == (1, True, before)


def test_bounds_that_the_user_chose_survive_editing_and_combining():
    samples = [hi.Sample("s", [0.5], [hi.NormFactor("mu")]), hi.Sample("b", [20.0])]
    free = hi.binned([hi.Channel("sr", samples, [21])])
    bounded = free.configure(bounds={"mu": (0, 10)})

    def limit(model):
        return hi.interval(model, "bayesian").upper

    assert limit(bounded) < 10 < limit(free)
    for edited in (hi.prune(bounded), hi.rename(bounded, {"sr": "other"}, parameters={"mu": "strength"})):
        assert limit(edited) == pytest.approx(limit(bounded))
    assert limit(hi.combine(free, bounded)) == pytest.approx(limit(hi.combine(bounded, free)))
