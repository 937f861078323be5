"""TTree and its kin. `queries`, `filling`, `branches` and `classes` each add methods to the class of the one before."""
