"""One module per optional section of the analysis file, each with a `Config` and a `run`."""
