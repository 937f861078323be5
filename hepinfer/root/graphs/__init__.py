"""TGraph, TGraphErrors, TGraphAsymmErrors and TMultiGraph."""
