import pytest

import hepinfer.root as ROOT


@pytest.fixture(autouse=True)
def fresh_session():
    """As in ROOT, a fit changes the standard functions, and an open file takes in new histograms."""
    ROOT.gROOT.functions.clear()
    ROOT.gROOT.cd()
    yield
    for file in ROOT.gROOT.GetListOfFiles():
        file.Close()
