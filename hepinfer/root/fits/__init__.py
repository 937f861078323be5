"""TH1::Fit, TGraph::Fit, TMinuit and TFractionFitter, on iminuit."""
