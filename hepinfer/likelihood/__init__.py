"""A likelihood is a list of terms and a list of constraints, which the solver minimises together."""
