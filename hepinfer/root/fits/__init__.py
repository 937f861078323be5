"""TH1::Fit, TGraph::Fit and TFractionFitter, on the one likelihood; TMinuit, on iminuit."""
