"""The coverage of flip-flopping, without toys."""

import numpy as np

import hepinfer as hi

study = hi.coverage(hi.gaussian(0, 1, lower=0), "flip-flop", np.arange(0.695, 10, 1), cl=0.95, threshold=5)
print(study)
