"""TSVDUnfold and the RooUnfold classes, on `hi.unfold`."""
