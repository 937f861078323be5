"""TF1 and TF2. `parameters`, `calculus`, `sampling` and `classes` each add methods to the class of the one before."""
