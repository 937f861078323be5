"""TTree, TChain and TNtuple."""
