"""TH1, TH2, TH3 and profiles. Each module adds one group of methods to the class of the module before it."""
