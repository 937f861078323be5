"""TH1::Fit, TGraph::Fit, TMinuit and TFractionFitter, on `hepinfer.fitting.curves` and iminuit."""
