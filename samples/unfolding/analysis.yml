# A smeared jet spectrum. Run make_ntuples.py first, then `hepinfer run analysis.yml`.
name: Jet spectrum
tree: events

samples:
  data:
    files: ntuples/data.root
  signal:
    files: ntuples/signal.root
  pileup:
    files: ntuples/pileup.root
    scale: 0.1

systematics:
  energy scale:
    up: {replace: {pt: pt * 1.005}}
    down: {replace: {pt: pt * 0.995}}
  pileup rate:
    samples: pileup
    normalisation: 0.1

unfolding:
  truth:
    variable: true_pt
    edges: [60, 80, 100, 120, 145, 170, 200, 230, 260, 290, 330, 380, 440, 520]
    label: Jet pT [GeV]
  measured:
    variable: pt
    bins: [46, 60, 520]
    selection: triggered
    label: Jet pT [GeV]
  method: tikhonov
  study:
    toys: 50
    compare: [iterative, svd]
