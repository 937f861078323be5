"""Writes unbinned.hs3.json with ROOT 6.38: a likelihood for each shape, and its rise in -2 ln L at a moved point."""

import json
import sys

import ROOT

MODELS = [
    "Gaussian::gaussian(x[1,10],sum::centre(m[5,2,8],a1[.1,0,1]),prod::width(s[1,.2,3],1.2))",
    "CBShape::ball(x,m,s,al[1.2,.2,3],n[3,1.1,9])",
    "CrystalBall::double_ball(x,m,s,s,al,n,al2[1,.2,3],n2[2,1.1,9])",
    "Landau::landau_peak(x,m,s)",
    "ArgusBG::argus(x,end[10.5],c[-2,-9,0],power[.5])",
    "Polynomial::polynomial(x,{a1,a2[.2,0,1]})",
    "Chebychev::chebyshev(x,{a1,a2})",
    "Bernstein::bernstein(x,{a0[1,0,3],a1,a2})",
    "EXPR::generic('1+a1*x*x',x,a1)",
    "Lognormal::lognormal(x,m,k[1.5,1.1,3])",
    "BifurGauss::bifurcated(x,m,s,s2[1.5,.2,3])",
    "SUM::fractions(f[.3,0,1]*gaussian,a2*Uniform::flat(x),Exponential::falling(x,slope[-.3,-2,0]))",
    "SUM::yields(N[8,0,200]*gaussian,B[15,0,200]*fractions)",
    "AddPdf::extended({ExtendPdf::first(ball,N),ExtendPdf::second(falling,B)})",
    "PROD::constrained(yields,Gaussian::term(m,m_observed[5.2],.3))",
    "PROD::product(first,Gaussian::in_y(y[0,5],my[2,0,5],1))",
]

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
ROOT.RooAbsReal.defaultIntegratorConfig().setEpsRel(1e-11)
ROOT.RooAbsReal.defaultIntegratorConfig().setEpsAbs(1e-11)
workspace = ROOT.RooWorkspace("w")
pdfs = [workspace.factory(text) for text in MODELS]
data = workspace["product"].generate({workspace["x"], workspace["y"]}, 20)
workspace.Import(data, Rename="events")
document = json.loads(str(ROOT.RooJSONFactoryWSTool(workspace).exportJSONtoString()))
document["likelihoods"] = [
    {"name": pdf.GetName(), "distributions": [pdf.GetName()], "data": ["events"]} for pdf in pdfs
]
document["misc"] = {"rises": {}, "moved": {}}
for pdf in pdfs:
    nll = pdf.createNLL(data, GlobalObservables={workspace["m_observed"]})
    free = [variable for variable in pdf.getParameters(data) if not variable.isConstant()]
    before, starts = nll.getVal(), [variable.getVal() for variable in free]
    for index, variable in enumerate(free):
        document["misc"]["moved"].setdefault(variable.GetName(), variable.getVal() * (1.05 + 0.03 * index))
        variable.setVal(document["misc"]["moved"][variable.GetName()])
    document["misc"]["rises"][pdf.GetName()] = 2 * (nll.getVal() - before)
    for variable, start in zip(free, starts, strict=True):
        variable.setVal(start)
with open(sys.argv[1], "w") as stream:
    json.dump(document, stream)
