"""Prints -2 ln L as ROOT or pyhf computes it. It runs in their own interpreters: python peer_likelihood.py JOBS.json

A job has a `file` and `points`, each of which gives parameters by the names that hepinfer has for them.
"""

import json
import os
import re
import sys


def with_pyhf(file, points):
    import pyhf

    with open(file) as stream:
        workspace = pyhf.Workspace(json.load(stream))
    model = workspace.model(poi_name=None)
    data, names = workspace.data(model), model.config.par_names
    for point in points:
        values = [point[name] if name in point else point[f"{name}[0]"] for name in names]
        yield float(-2 * model.logpdf(values, data)[0])


def root_workspace(file):
    import ROOT

    if file.endswith(".xml"):
        os.chdir(os.path.dirname(file))
        measurement = ROOT.RooStats.HistFactory.ConfigParser().GetMeasurementsFromXML(file)[0]
        measurement.CollectHistograms()
        return ROOT.RooStats.HistFactory.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement)
    workspace = ROOT.RooWorkspace("w")
    ROOT.RooJSONFactoryWSTool(workspace).importJSON(file)
    return workspace


def root_variable(workspace, name):
    plain = re.sub(r"\[(\d+)\]", r"_bin_\1", name)
    for candidate in (
        f"alpha_{plain}",
        plain,
        f"gamma_{plain}",
        re.sub("^stat(error)?_", "gamma_stat_", plain),
        name.title(),
    ):
        if variable := workspace.var(candidate):
            return variable
    raise KeyError(name)


def with_root(file, points):
    import ROOT

    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
    workspace = root_workspace(file)
    config = workspace["ModelConfig"]
    options = {"GlobalObservables": config.GetGlobalObservables()} if config.GetGlobalObservables() else {}
    nll = config.GetPdf().createNLL(workspace["obsData"], **options)
    for point in points:
        for name, value in point.items():
            root_variable(workspace, name).setVal(value)
        yield 2 * nll.getVal()


if __name__ == "__main__":
    with open(sys.argv[1]) as stream:
        jobs = json.load(stream)
    compute = with_pyhf if sys.argv[2] == "pyhf" else with_root
    print("\nRESULT", json.dumps([list(compute(job["file"], job["points"])) for job in jobs]))
