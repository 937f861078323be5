"""The macro translator, its runtime and ROOT's graphics."""

import numpy as np
from case import case

import hepinfer.root as ROOT
from hepinfer.root.port import translate

FUNCTION = """double f{0}(TH1D *h, int n = 3) {{  // one of many
  float sum = 0;
  for (int i = 1; i <= n; i++) sum += h->GetBinContent(i) / {0}.5;
  return sum;
}}
"""
TEXT_LOOP = """void m(int n, const char *path) {
  { ofstream out(path); for (int i = 0; i < n; i++) out << i % 977 << " " << Form("%.3f", i / 7.) << endl; }
  ifstream in(path); map<int, double> sums; set<int> seen; vector<float> all; int key; float x;
  while (in >> key >> x) { sums[key] += x; seen.insert(key); all.push_back(x); }
  sort(all.rbegin(), all.rend());
}"""


def macro(lines):
    return "".join(FUNCTION.format(number) for number in range(lines // 5))


@case("hepinfer.root.port.translate", 300, "lines")
def translation(size, folder):
    return lambda: translate(macro(size), "m.C")


@case("hepinfer port, hepinfer.root.port.port", 300, "lines")
def command(size, folder):
    (folder / "f0.C").write_text(macro(size))
    return ["port", folder / "f0.C", "-o", folder / "f0.py"]


@case("hepinfer.root.cpp, ROOT.std, ROOT.Form", 3_000, "rows")
def runtime(size, folder):
    names = {"__name__": "ported"}
    exec(translate(TEXT_LOOP, "m.C").python, names)
    return lambda: names["m"](size, str(folder / "rows.txt"))


def histogram(bins):
    made = ROOT.TH1D("h", "title;p_{T} [GeV];events", bins, -3, 3)
    made.Fill(np.random.default_rng(bins).normal(size=50 * bins))
    return made


def saving(folder, *drawn):
    def work():
        canvas = ROOT.TCanvas("growth")
        canvas.Divide(len(drawn))
        for number, (item, option) in enumerate(drawn, 1):
            canvas.cd(number)
            item.Draw(option)
        canvas.SaveAs(str(folder / "growth.png"))

    return work


@case(
    "ROOT.TCanvas, ROOT.TPad, ROOT.TH1.Draw, ROOT.THStack, ROOT.TRatioPlot, ROOT.TPaveStats, ROOT.gStyle", 300, "bins"
)
def histograms(size, folder):
    h, stack = histogram(size), ROOT.THStack("s", "")
    stack.Add(h)
    stack.Add(histogram(size))
    return saving(folder, (h, "E2"), (stack, "hist"), (ROOT.TRatioPlot(h, histogram(size), "divsym"), ""))


@case("ROOT.TH2.Draw, ROOT.TColor", 2_500, "bins")
def planes(size, folder):
    side = int(size**0.5)
    h = ROOT.TH2D("plane", "", side, -3, 3, side, -3, 3)
    h.Fill(*np.random.default_rng(1).normal(size=(2, 20 * size)))
    h.SetFillColor(ROOT.TColor.GetColor(18, 52, 86))
    return saving(folder, (h, "colz"), (h, "box"))


@case("ROOT.TGraph.Draw", 1_000, "points")
def graphs(size, folder):
    x = np.arange(float(size))
    graph = ROOT.TGraphErrors(size, x, np.sin(x), np.full(size, 0.5), np.full(size, 0.1))
    return saving(folder, (graph, "AP"), (graph, "A2"))


@case("ROOT.TLegend, ROOT.TLatex, ROOT.TLine, ROOT.TArrow, ROOT.TBox, ROOT.TEllipse, ROOT.TPaveText", 5, "of each")
def decorations(size, folder):
    def work():
        canvas, legend, pave = ROOT.TCanvas("growth"), ROOT.TLegend(), ROOT.TPaveText(0.1, 0.6, 0.3, 0.9, "NDC")
        for y in np.linspace(0.1, 0.5, size):
            line, text = ROOT.TLine(0, y, 1, y), ROOT.TLatex(0.5, y, f"#mu = {y:.3f}")
            for shape in (line, text, ROOT.TArrow(0, 0, y, y), ROOT.TBox(0, 0, y, 0.1), ROOT.TEllipse(y, y, 0.01)):
                shape.Draw()
            legend.AddEntry(line, "cut", "l")
            pave.AddText("text")
        legend.Draw()
        pave.Draw()
        canvas.SaveAs(str(folder / "growth.png"))

    return work
